"""The dispatcher hands Python a dtype as its number, where pybind gives a `torch.dtype`."""

import functools
from collections.abc import Callable
from typing import Any

import torch


def returning_dtypes(operator: Any, schema: str) -> Callable[..., Any]:
    kinds = schema.rpartition(" -> ")[2].removeprefix("(").split(", ")

    def call(*args: Any, **kwargs: Any) -> Any:
        results = operator(*args, **kwargs)
        if len(kinds) == 1:
            return _converted(results)
        pairs = zip(kinds, results, strict=True)
        return tuple(_converted(value) if "ScalarType" in kind else value for kind, value in pairs)

    return call


def _converted(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_converted, value))
    return _by_number()[value] if isinstance(value, int) else value


@functools.cache
def _by_number() -> dict[int, torch.dtype]:
    dtypes = {value for value in vars(torch).values() if isinstance(value, torch.dtype)}
    # Any operator with an int argument reads a dtype as its number.
    return {torch.ops.aten.add.int(dtype, 0): dtype for dtype in dtypes}
