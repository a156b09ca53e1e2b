"""From a pin to a pristine tree."""
