"""`add`: from a fork's own build to a recipe."""
