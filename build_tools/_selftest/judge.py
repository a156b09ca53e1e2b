"""Compares a result with the expected value."""

import math
from typing import Any

import torch
from torch import Tensor

# A norm hides one very wrong element among many, so each element also has a limit: this factor
# times the tolerance times the largest expected magnitude.
_ELEMENT_SLACK = 4


class CheckFailedError(Exception):
    """The call returned, but something about it is wrong."""


def relative_error(actual: Any, expected: Any, tolerance: float) -> float:
    """Raises `CheckFailedError` unless the two agree."""
    if isinstance(actual, float) and isinstance(expected, float | int):
        actual, expected = (torch.tensor(n, dtype=torch.float64) for n in (actual, expected))
    if isinstance(actual, Tensor) != isinstance(expected, Tensor):
        raise CheckFailedError(f"is a {type(actual).__name__}, not a {type(expected).__name__}")
    if not isinstance(actual, Tensor):
        if actual != expected:
            raise CheckFailedError(f"is {actual!r}, not {expected!r}")
        return 0.0
    if actual.shape != expected.shape:
        raise CheckFailedError(f"has shape {list(actual.shape)}, not {list(expected.shape)}")
    if _kind(actual) != _kind(expected):
        raise CheckFailedError(f"has dtype {actual.dtype}, not one like {expected.dtype}")
    if _kind(actual) == "exact":
        _require_none(actual != expected, actual, expected, "differ")
        return 0.0
    wide = torch.complex128 if actual.is_complex() else torch.float64
    return _floating_error(actual.detach().to(wide), expected.detach().to(wide), tolerance)


def _kind(tensor: Tensor) -> str:
    return "complex" if tensor.is_complex() else "real" if tensor.is_floating_point() else "exact"


def _floating_error(actual: Tensor, expected: Tensor, tolerance: float) -> float:
    finite = actual.isfinite() & expected.isfinite()
    alike = (actual == expected) | (actual.isnan() & expected.isnan())
    _require_none(~finite & ~alike, actual, expected, "differ where one side is not finite")
    gap, size = (actual - expected).abs().where(finite, 0), expected.abs().where(finite, 0)
    if not gap.any():
        return 0.0
    scale = max(float(gap.max()), float(size.max()))  # squares must neither overflow nor underflow
    distance, norm = (float((part / scale).square().sum().sqrt()) for part in (gap, size))
    error = distance / norm if norm else math.inf
    if error > tolerance:
        raise CheckFailedError(
            f"has a relative error of {error:.3g}, over the tolerance of {tolerance:g}; "
            + _element(int(gap.argmax()), actual, expected)
        )
    outliers = gap > _ELEMENT_SLACK * tolerance * size.max()
    _require_none(outliers, actual, expected, "are far off")
    return error


def _require_none(wrong: Tensor, actual: Tensor, expected: Tensor, how: str) -> None:
    if count := int(wrong.sum()):
        first = int(wrong.flatten().to(torch.uint8).argmax())
        raise CheckFailedError(
            f"has {count} of {wrong.numel()} elements that {how}; "
            f"{_element(first, actual, expected)}"
        )


def _element(position: int, actual: Tensor, expected: Tensor) -> str:
    index = [int(i) for i in torch.unravel_index(torch.tensor(position), actual.shape or (1,))]
    got, wanted = (tensor.flatten()[position].item() for tensor in (actual, expected))
    return f"element {index} is {got:.6g}, not {wanted:.6g}"
