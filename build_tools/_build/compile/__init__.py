"""Turns units into compile steps, and decides which of them must run."""
