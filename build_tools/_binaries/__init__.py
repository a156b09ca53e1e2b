"""Reads device code out of compiled files. Nothing here runs them."""
