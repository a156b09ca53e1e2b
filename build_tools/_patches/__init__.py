"""From a pristine tree to a patched one, without writing to either."""
