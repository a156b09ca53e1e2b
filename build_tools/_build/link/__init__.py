"""Undefined symbols, and what a linked library defines."""
