"""Picks the wheel that fits a machine, and installs a wheel into a Python."""
