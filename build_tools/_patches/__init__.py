"""Applies, rebases and rewrites patches. Source trees are patched in memory, never on disk."""
