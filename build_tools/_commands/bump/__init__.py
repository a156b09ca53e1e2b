"""The `bump` command: moves a recipe to a new pin, and writes all of its changes or none."""
