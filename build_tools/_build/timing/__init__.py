"""Progress, and the time and memory of each compile step."""
