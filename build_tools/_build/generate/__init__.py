"""Runs a recipe's `[[generate]]` commands."""
