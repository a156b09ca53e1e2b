"""What C++ and CUDA source text says. Only this package parses it."""
