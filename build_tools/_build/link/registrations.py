"""Schemas of what a fork declares with TORCH_LIBRARY, checked against its C++ functions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from build_tools._util import BuildError
from build_tools._util.schemas import split_items

Description = Mapping[str, Any]

_SCHEMA = re.compile(r"([^(]*)\((.*)\)\s*->\s*(.*)", re.DOTALL)
_ALIAS_OR_LENGTH = re.compile(r"\([^()]*\)|!|(?<=\[)\d+")
_SAME_SLOT = {"SymInt": "int", "DeviceIndex": "int", "SymFloat": "float", "SymBool": "bool"}


def declared_schemas(description: Description) -> Iterator[tuple[str, str, Sequence[str]]]:
    """The namespace, schema and tags of each definition."""
    kernels: dict[tuple[str, str], list[Description]] = {}
    for kernel in description.get("kernels", ()):
        function = kernel["function"]
        kernels.setdefault((kernel["namespace"], function["name"]), []).append(function)
    seen = set()
    for definition in description.get("definitions", ()):
        namespace = definition["namespace"]
        schema = " ".join(definition["schema"].split()).removeprefix(f"{namespace}::")
        name = schema.partition("(")[0].strip()
        functions = kernels.get((namespace, name), [])
        if (namespace, name) in seen:
            raise BuildError(f"the fork defines {namespace}::{name} twice")
        seen.add((namespace, name))
        if name == schema and functions:
            schema = _inferred(functions[0])
        _require_match(f"{namespace}::{schema}", functions)
        yield namespace, schema, definition["tags"]


def composite_operators(description: Description) -> frozenset[str]:
    """The names of those that have a kernel without a dispatch key."""
    return frozenset(
        kernel["function"]["name"].partition(".")[0]
        for kernel in description["kernels"]
        if kernel["dispatch_key"] == "CompositeImplicitAutograd"
    )


def _inferred(function: Description) -> str:
    """The schema that torch infers from a C++ signature."""
    arguments = ", ".join(f"{a['type']} _{i}" for i, a in enumerate(function["arguments"]))
    results = [f"{kind} _{index}" for index, kind in enumerate(function["results"])]
    returns = results[0] if len(results) == 1 else f"({', '.join(results)})"
    return f"{function['name']}({arguments}) -> {returns}"


def _require_match(schema: str, functions: Sequence[Description]) -> None:
    """The dispatcher's stack has no types, so a function would misread a different schema."""
    declared = slot_types(schema)
    if declared is None:
        raise BuildError(f"the fork defines {schema!r}, which is not a schema")
    for function in functions:
        takes, gives = [a["type"] for a in function["arguments"]], list(function["results"])
        if declared != (takes, gives):
            raise BuildError(
                f"the fork defines {schema}, but its C++ function takes ({', '.join(takes)}) and "
                f"returns ({', '.join(gives)})"
            )


def slot_types(schema: str) -> tuple[list[str], list[str]] | None:
    """The types of the arguments and of the results, as the bridge spells them."""
    # An alias mark such as `Tensor(a -> *)` holds the arrow too.
    match = _SCHEMA.fullmatch(re.sub(r"(?<=Tensor)\s*\([^()]*\)", "", schema))
    if not match:
        return None
    results = match[3].strip()
    sides = (match[2], results[1:-1] if results.startswith("(") else results)
    arguments, returns = (
        [_slot_type(item) for item in split_items(side) if item not in ("", "*")] for side in sides
    )
    return arguments, returns


def _slot_type(item: str) -> str:
    text = _ALIAS_OR_LENGTH.sub("", item.partition("=")[0])
    base, suffixes = re.findall(r"(\w*)((?:\s*(?:\?|\[\s*\]))*)", text.strip())[0]
    return str(_SAME_SLOT.get(base, base) + "".join(suffixes.split()))
