"""Lets torch.compile trace an operator that returns one of its arguments, or a view of one.

torch cannot functionalize such an operator. So the trace calls a variant whose schema has no
aliases. The variant returns an empty tensor in place of each aliasing result, and the fake says
which view of the argument belongs there.
"""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensorMode

from ._operators import by_name, define_variant, signature_of

Kernel = Callable[..., Any]


def add_variant_without_aliases(definitions: Any, operator: Any, fake: Kernel) -> None:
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
    torch.library.register_fake(variant, variant_fake, lib=definitions)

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


def _without_aliases(operator: Any, kernel: Kernel, positions: list[int]) -> Kernel:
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
