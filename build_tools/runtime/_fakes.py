"""Gives each operator its fake implementation, from the recipe's `fakes.py`."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch

from ._checks import Record


def fake_for(operator: Any, described: Record) -> Callable[..., Any] | None:
    """None where the library registers the operator itself and the recipe has no fake for it."""
    if described["has_fake"]:
        return functools.partial(_call_by_keyword, operator, described["name"])
    # Without one, tensors that have no memory would reach the real kernel.
    return functools.partial(_default, operator) if described["bridged"] else None


def by_name(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Every argument of the schema. The dispatcher leaves out those that equal their default."""
    declared = operator._schema.arguments
    given = dict(zip((argument.name for argument in declared), args, strict=False)) | kwargs
    return {
        argument.name: given.get(argument.name, argument.default_value) for argument in declared
    }


def _call_by_keyword(operator: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    fakes = importlib.import_module("._recipe_fakes", __package__)
    return getattr(fakes, name)(**by_name(operator, args, kwargs))


def _default(operator: torch._ops.OpOverload, /, *_: object, **__: object) -> None:
    if operator._schema.returns:
        raise NotImplementedError(
            f"{operator._schema.name} has no fake implementation, so it cannot take meta or fake "
            "tensors; add one to the recipe's fakes.py, or with "
            "torch.library.register_fake(..., allow_override=True)."
        )
