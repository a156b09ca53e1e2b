"""Moves a recipe's pin: composes the other stages, and writes all or nothing."""
