"""What differs between two pins, and how a recipe must change. No code of the fork is run."""
