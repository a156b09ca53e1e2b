"""Fetches the unpatched source tree of a pin."""
