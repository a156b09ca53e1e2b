"""One folder or module for each command. Each composes the layers above."""
