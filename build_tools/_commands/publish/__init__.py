"""From built wheels to `pip install`: CI jobs, rebuilds, source packages and the index."""
