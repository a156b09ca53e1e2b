"""Errors, files, processes, git, the cache and progress: what every layer uses."""
