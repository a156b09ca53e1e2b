"""From libraries to a wheel, and reading a wheel back."""
