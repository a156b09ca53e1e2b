"""What C++ and CUDA source text says. The only place that parses it."""
