"""The checks that must pass before a bump is written. They read text and compile nothing."""
