"""Tells torch.compile about an operator: its fake implementation, and whether it has effects."""

import functools
import importlib
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor, is_fake
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.utils._pytree import tree_leaves

from ._hooks import is_tested_release
from ._operators import by_name, define_variant, signature_of
from ._record import Operator

Fake = Callable[..., Any]
_C: Any = torch._C
_CAN_ORDER_EFFECTS = hasattr(torch.library.Library, "_register_effectful_op")


def recipe_fake(operator: Any, described: Operator) -> Fake | None:
    def call_by_keyword(*args: Any, **kwargs: Any) -> Any:
        fakes = importlib.import_module("._recipe_fakes", __package__)
        fake = getattr(fakes, described["name"].replace(".", "_"))
        return fake(**by_name(operator, args, kwargs))

    return call_by_keyword if described["has_fake"] else None


def make_traceable(definitions: Any, operator: Any, described: Operator) -> None:
    fake = recipe_fake(operator, described)
    if described["bridged"]:
        # With no fake at all, meta and fake tensors would reach the real kernel.
        default = functools.partial(_default_fake, operator, described["name"])
        register(definitions, operator, fake or default, knows_aliases=fake is not None)
    elif fake:
        torch.library.register_fake(operator, fake, lib=definitions, allow_override=True)
        _add_variant_without_aliases(definitions, operator, fake)


def register(definitions: Any, operator: Any, fake: Fake, knows_aliases: bool) -> None:
    """Registers the fake of an operator that was an `m.def` function."""
    meta_kernel = functools.partial(_fake_or_kernel, operator, fake, knows_aliases)
    _register_fake(definitions, operator, meta_kernel)
    if knows_aliases:
        _add_variant_without_aliases(definitions, operator, fake)
    # Its schema shows no result and no write, so torch.compile would drop the call as unused.
    if _shows_no_effect(operator) and _CAN_ORDER_EFFECTS:
        ordered = torch._library.effects.EffectType.ORDERED
        definitions._register_effectful_op(operator.name(), ordered)


def _register_fake(definitions: Any, operator: Any, fake: Fake) -> None:
    """`register_fake` searches every module for its caller, which would be half of the import."""
    if is_tested_release():
        entry = torch._library.simple_registry.singleton.find(operator.name())
        entry.fake_impl.register(fake, __file__, lib=definitions)
    else:
        torch.library.register_fake(operator, fake, lib=definitions)


def _fake_or_kernel(operator: Any, fake: Fake, is_own: bool, /, *args: Any, **kwargs: Any) -> Any:
    """A fork may pass a meta tensor for "none", and torch then sends the whole call here.

    The recipe's own fake also gets meta tensors beside CPU ones, which may hold sizes.
    """
    tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
    devices = {tensor.device.type for tensor in tensors} - {"meta"}
    if any(map(is_fake, tensors)) or not devices or (is_own and devices == {"cpu"}):
        return fake(*args, **kwargs)
    key = _C._dispatch_key_for_device(min(devices, key="cpu".__eq__))
    return operator.redispatch(_C.DispatchKeySet(getattr(_C.DispatchKey, key)), *args, **kwargs)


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


def _add_variant_without_aliases(definitions: Any, operator: Any, fake: Fake) -> None:
    """Lets torch.compile trace an operator that returns one of its arguments, or a view of one.

    torch cannot functionalize such an operator, so the trace calls a variant with no aliases. It
    returns an empty tensor for each such result, and the fake says which view belongs there.
    """
    schema = operator._schema
    positions = [index for index, result in enumerate(schema.returns) if result.alias_info]
    if not positions:
        return
    variant = define_variant(
        definitions, operator, "without_aliases", _signature_without_aliases(operator)
    )
    kernel, variant_fake = (_without_aliases(operator, f, positions) for f in (operator, fake))
    definitions.impl(variant, kernel, "CompositeExplicitAutograd")
    definitions.impl(variant, torch.library.fallthrough_kernel, "Autograd")
    _register_fake(definitions, variant, variant_fake)

    def trace(mode: Any, _: Any, types: Any, args: Any, kwargs: Any) -> Any:
        with mode:
            results = _as_list(variant(*args, **kwargs), schema)
            views = _as_list(fake(*args, **kwargs), schema)
        for position in positions:
            if _is_placeholder(results[position]):
                results[position] = views[position]
        return _from_list(results)

    torch.library.register_torch_dispatch(operator, FunctionalTensorMode, trace, lib=definitions)


def _signature_without_aliases(operator: Any) -> str:
    arguments, _, results = signature_of(operator).rpartition(" -> ")
    writes_only = re.sub(r"(?<=Tensor)\(\w+\)", "", arguments)
    return f"{writes_only} -> " + re.sub(r"(?<=Tensor)\(\w+!?\)", "", results)


def _without_aliases(operator: Any, kernel: Fake, positions: list[int]) -> Fake:
    def call(*args: Any, **kwargs: Any) -> Any:
        results = _as_list(kernel(*args, **kwargs), operator._schema)
        given = [v for v in by_name(operator, args, kwargs).values() if isinstance(v, Tensor)]
        for position in positions:
            result = results[position]
            if isinstance(result, Tensor) and any(torch._C._is_alias_of(result, t) for t in given):  # type: ignore[attr-defined]
                results[position] = result.new_empty(0)
        return _from_list(results)

    return call


def _is_placeholder(result: Any) -> bool:
    size = result.shape[0] if isinstance(result, Tensor) and result.dim() == 1 else None
    return isinstance(size, int) and size == 0


def _as_list(results: Any, schema: Any) -> list[Any]:
    return [results] if len(schema.returns) == 1 else list(results)


def _from_list(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
