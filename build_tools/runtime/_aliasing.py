"""Lets torch.compile trace an operator that hands one of its arguments back.

torch cannot make such an operator functional. So while it is traced, a twin takes its place. The
twin returns an empty tensor for each such result, and the fake says which view of the argument
belongs there.
"""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensorMode

from ._fakes import by_name

Kernel = Callable[..., Any]


def add_twin(definitions: Any, operator: Any, fake: Kernel) -> None:
    schema = operator._schema
    positions = [index for index, result in enumerate(schema.returns) if result.alias_info]
    if not positions:
        return
    name = f"_{schema.name.partition('::')[2]}_{schema.overload_name}_without_aliases"
    definitions.define(_twin_schema(name, schema))
    twin = getattr(getattr(torch.ops, operator.namespace), name).default
    definitions.impl(
        name, _without_aliases(operator, operator, positions), "CompositeExplicitAutograd"
    )
    definitions.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(twin, _without_aliases(operator, fake, positions), lib=definitions)

    def trace(mode: Any, _: Any, types: Any, args: Any, kwargs: Any) -> Any:
        with mode:
            results = _listed(twin(*args, **kwargs), schema)
            views = _listed(fake(*args, **kwargs), schema)
        for position in positions:
            if _is_placeholder(results[position]):
                results[position] = views[position]
        return _packed(results)

    torch.library.register_torch_dispatch(operator, FunctionalTensorMode, trace, lib=definitions)


def _twin_schema(name: str, schema: Any) -> str:
    arguments, _, results = str(schema).partition("(")[2].rpartition(" -> ")
    writes_only = re.sub(r"(?<=Tensor)\(\w+\)", "", arguments)
    return f"{name}({writes_only} -> " + re.sub(r"(?<=Tensor)\(\w+!?\)", "", results)


def _without_aliases(operator: Any, kernel: Kernel, positions: list[int]) -> Kernel:
    def call(*args: Any, **kwargs: Any) -> Any:
        results = _listed(kernel(*args, **kwargs), operator._schema)
        given = [v for v in by_name(operator, args, kwargs).values() if isinstance(v, Tensor)]
        for position in positions:
            result = results[position]
            if isinstance(result, Tensor) and any(torch._C._is_alias_of(result, t) for t in given):  # type: ignore[attr-defined]
                results[position] = result.new_empty(0)
        return _packed(results)

    return call


def _is_placeholder(result: Any) -> bool:
    size = result.shape[0] if isinstance(result, Tensor) and result.dim() == 1 else None
    return isinstance(size, int) and size == 0


def _listed(results: Any, schema: Any) -> list[Any]:
    return [results] if len(schema.returns) == 1 else list(results)


def _packed(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
