"""From a plan to a wheel."""
