"""Finds and defines the torch operators that the wheel's record lists."""

import ctypes
import functools
import weakref
from typing import Any

import torch

from ._record import Operator

LAZY_VIEW_KEYS = ("Conjugate", "Negative", "ZeroTensor")


@functools.cache
def permanent_definitions(namespace: str) -> Any:
    """A torch.library.Library whose definitions are not removed at exit.

    torch aborts when it removes two overloads with one signature, as for `int` and `int64_t`.
    """
    definitions = torch.library.Library(namespace, "FRAGMENT")  # type: ignore[no-untyped-call]
    for reference in weakref.getweakrefs(definitions):
        if isinstance(reference.__callback__, weakref.finalize):
            reference.__callback__.detach()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definitions))
    return definitions


def schema_name(described: Operator) -> str:
    """`NAME` or `NAME.OVERLOAD`. It differs from the function's name if torch rejects that name."""
    return described["schema"].partition("(")[0].strip()


def packet_of(described: Operator) -> Any:
    namespace = getattr(torch.ops, described["namespace"])
    return getattr(namespace, schema_name(described).partition(".")[0])


def operator_of(described: Operator) -> Any:
    return getattr(packet_of(described), described["overload"] or "default")


def define_variant(definitions: Any, operator: Any, suffix: str, signature: str) -> Any:
    """Defines a private variant of the operator. `signature` is a schema without the name."""
    schema = operator._schema
    name = f"_{schema.name.partition('::')[2]}_{schema.overload_name}_{suffix}"
    definitions.define(name + signature)
    return getattr(getattr(torch.ops, operator.namespace), name).default


def signature_of(operator: Any) -> str:
    return "(" + str(operator._schema).partition("(")[2]


def pass_through(definitions: Any, operator: Any, *keys: str) -> None:
    """Passes negated and conjugated views to the kernel as pybind does, without torch's copy."""
    for key in (*LAZY_VIEW_KEYS, *keys):
        definitions.impl(operator, torch.library.fallthrough_kernel, key)


def by_name(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Every argument of the schema. The dispatcher leaves out those that equal their default."""
    declared = operator._schema.arguments
    given = dict(zip((argument.name for argument in declared), args, strict=False)) | kwargs
    return {
        argument.name: given.get(argument.name, argument.default_value) for argument in declared
    }
