"""Builds from working checkouts, and makes the result importable."""
