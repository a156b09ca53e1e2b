"""From a backend to the compilers and headers that build it."""
