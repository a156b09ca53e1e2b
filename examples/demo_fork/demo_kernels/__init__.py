"""Two small kernels, written as any torch extension is."""

from demo_kernels._C import add_scaled_, rms_norm

__all__ = ["add_scaled_", "rms_norm"]
