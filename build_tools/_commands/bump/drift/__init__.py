"""What differs between two pins, and how a recipe follows. None of the fork is run."""
