"""The `add` command: reads a fork's own build and writes a recipe for it."""
