"""The example's smoke cases, for its CPU and CUDA wheels alike."""

import torch
from torch import Tensor

from build_tools.cases import Case


def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-6) -> Tensor:
    wide = x.double()
    normed = wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt()
    return normed if weight is None else normed * weight


def add_scaled_(y: Tensor, x: Tensor, alpha: float) -> None:
    y += alpha * x


CASES = [
    Case(
        name="rms_norm",
        operators="rms_norm",
        inputs=lambda: {"x": torch.randn(512, 1000), "weight": torch.randn(1000)},
        reference=rms_norm,
        tolerance=1e-5,
    ),
    Case(
        name="rms_norm_bfloat16_transposed",
        operators="rms_norm",
        inputs=lambda: {"x": torch.randn(77, 33, dtype=torch.bfloat16).t(), "eps": 0.5},
        reference=rms_norm,
        tolerance=4e-3,
    ),
    Case(
        name="add_scaled",
        operators="add_scaled_",
        inputs=lambda: {"y": torch.randn(100_003), "x": torch.randn(100_003), "alpha": -0.75},
        reference=add_scaled_,
        tolerance=1e-6,
    ),
]
