"""`--read-build`: runs the fork's own build at both pins, and merges the difference."""
