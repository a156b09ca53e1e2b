"""The keys and types of what a command prints under `--json`, and its exit code."""

import contextlib
import io
import json
import runpy
import sys
from collections.abc import Iterable, Iterator
from typing import Any
from unittest import mock

Shape = dict[str, list[str]]

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def run_command(*arguments: object) -> tuple[int, Any]:
    """Runs `python -m build_tools ... --json` in this process."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    words = ["kernel-wheels", *map(str, arguments), "--json"]
    with (
        mock.patch.object(sys, "argv", words),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            runpy.run_module("build_tools", run_name="__main__")
        except SystemExit as stop:
            code = int(stop.code or 0)
    if not out.getvalue():
        raise RuntimeError(f"{' '.join(words)} printed no JSON:\n{err.getvalue()}")
    return code, json.loads(out.getvalue())


def describe(code: int, value: object) -> Shape:
    """The types at each place, such as `.units[].source`."""
    found: dict[str, set[str]] = {"exit code": {str(code)}}
    for place, name in _places(value, ""):
        found.setdefault(place, set()).add(name)
    return {place: sorted(names) for place, names in found.items()}


def _places(value: object, place: str) -> Iterator[tuple[str, str]]:
    yield place, _TYPES.get(type(value), "number")
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _places(item, f"{place}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _places(item, f"{place}[]")


def with_items(shape: Shape, others: Iterable[Shape]) -> Shape:
    """A list that is empty in this run gets the shape that its items have in other runs."""
    empty = tuple(f"{place}[]" for place in shape if f"{place}[]" not in shape)
    return {
        p: types for other in others for p, types in other.items() if p.startswith(empty)
    } | shape


def breaks(old: Shape, new: Shape) -> list[str]:
    """Null only says that one run had no value there, so any other type may join it."""
    found = []
    for place, types in old.items():
        had, has = set(types) - {"null"}, set(new.get(place, ())) - {"null"}
        if place not in new:
            found.append(f"{place} is gone")
        elif had and had != has:
            found.append(f"{place} is {' or '.join(new[place])}, not {' or '.join(types)}")
    return found
