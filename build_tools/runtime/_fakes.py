"""Tells torch.compile about an operator: its fake implementation, and whether it has effects."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves

from . import _aliasing
from ._operators import by_name
from ._record import Operator

Fake = Callable[..., Any]
_CAN_ORDER_EFFECTS = hasattr(torch.library.Library, "_register_effectful_op")


def recipe_fake(operator: Any, described: Operator) -> Fake | None:
    def call_by_keyword(*args: Any, **kwargs: Any) -> Any:
        fakes = importlib.import_module("._recipe_fakes", __package__)
        return getattr(fakes, described["name"])(**by_name(operator, args, kwargs))

    return call_by_keyword if described["has_fake"] else None


def make_traceable(definitions: Any, operator: Any, described: Operator) -> None:
    fake = recipe_fake(operator, described)
    if described["bridged"]:
        # With no fake at all, meta and fake tensors would reach the real kernel.
        default = functools.partial(_default_fake, operator, described["name"])
        register(definitions, operator, fake or default, knows_aliases=fake is not None)
    elif fake:
        torch.library.register_fake(operator, fake, lib=definitions, allow_override=True)
        _aliasing.add_variant_without_aliases(definitions, operator, fake)


def register(definitions: Any, operator: Any, fake: Fake, knows_aliases: bool) -> None:
    """Registers the fake of an operator that was an `m.def` function."""
    torch.library.register_fake(operator, fake, lib=definitions)
    if knows_aliases:
        _aliasing.add_variant_without_aliases(definitions, operator, fake)
    # Its schema shows no result and no write, so torch.compile would drop the call as unused.
    if _shows_no_effect(operator) and _CAN_ORDER_EFFECTS:
        ordered = torch._library.effects.EffectType.ORDERED
        definitions._register_effectful_op(operator.name(), ordered)


def _shows_no_effect(operator: Any) -> bool:
    return not (operator._schema.returns or operator._schema.is_mutable)


def _default_fake(operator: Any, name: str, /, *args: object, **kwargs: object) -> None:
    """A NotImplementedError makes torch.compile break the graph, as at a pybind function."""
    if operator._schema.returns:
        raise NotImplementedError(
            f"{operator._schema.name} has no fake implementation, so it cannot take meta or fake "
            "tensors; add one to the recipe's fakes.py, or with "
            "torch.library.register_fake(..., allow_override=True)."
        )
    may_write = any(isinstance(value, FakeTensor) for value in tree_leaves((args, kwargs)))
    if _shows_no_effect(operator) and (may_write or not _CAN_ORDER_EFFECTS):
        raise NotImplementedError(
            f"{name}() cannot be traced: it returns nothing, and the recipe does not say which "
            f"tensors it writes. List them in operators.{name}.mutates. If it writes none, give "
            "it a fake that does nothing."
        )
