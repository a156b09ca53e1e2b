"""FP8 batched matmul."""

from typing import Any

import torch
from torch import Tensor

from build_tools.cases import Case

_E4M3, _E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
_TOLERANCE = 4e-3  # the result's own rounding


def product(A: Tensor, B: Tensor, A_scale: Tensor, B_scale: Tensor, **_: object) -> Tensor:
    return (A.float() * A_scale) @ (B.float() * B_scale)


def _matrices(
    batch: int, m: int, k: int, n: int, a_type: torch.dtype = _E4M3, b_type: torch.dtype = _E4M3
) -> dict[str, Tensor]:
    """B is column-major, the layout that needs no copy."""
    return {"A": torch.randn(batch, m, k).to(a_type), "B": torch.randn(batch, n, k).to(b_type).mT}


def _case(name: str, dtype: torch.dtype, *shape: Any, row_major: bool = False) -> Case:
    def inputs() -> dict[str, Any]:
        given = _matrices(*shape)
        if row_major:
            given["B"] = given["B"].contiguous()
        scales = {"A_scale": torch.tensor(0.031), "B_scale": torch.tensor([2.7])}
        return {**given, **scales, "dtype": dtype}

    return Case(
        name=f"bmm_{name}",
        operators="bmm_fp8",
        inputs=inputs,
        reference=product,
        tolerance=_TOLERANCE,
    )


def _for_each_slice(A: Tensor, B: Tensor, scales: Tensor, B_scale: Tensor) -> list[Tensor]:
    import hopper_fp8

    return [hopper_fp8.bmm_fp8(A, B, s, B_scale, torch.bfloat16) for s in scales.split(1)]


CASES = [
    _case("bfloat16", torch.bfloat16, 16, 256, 128, 512),
    _case("float16_one_row", torch.float16, 128, 1, 512, 128),
    _case("e5m2_A", torch.bfloat16, 3, 50, 64, 24, _E5M2, _E4M3),
    _case("e5m2_B_row_major", torch.float16, 1, 33, 48, 40, _E4M3, _E5M2, row_major=True),
    # An inference engine gives each layer one float of a shared buffer.
    Case(
        name="bmm_16_scale_slices",
        operators="bmm_fp8",
        inputs=lambda: {
            **_matrices(16, 256, 128, 512),
            "scales": torch.linspace(0.01, 2, 16),
            "B_scale": torch.tensor([0.4]),
        },
        reference=lambda A, B, scales, B_scale: [product(A, B, s, B_scale) for s in scales],
        tolerance=_TOLERANCE,
        call=_for_each_slice,
    ),
]
