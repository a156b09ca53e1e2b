"""Shapes for torch.compile."""

from torch import Tensor


def silu_and_mul(x: Tensor) -> Tensor:
    return x.new_empty(x.size(0), x.size(1) // 2)
