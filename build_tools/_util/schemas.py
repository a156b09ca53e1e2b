"""Checks whether calls written against one operator schema still work against another."""

import re
from dataclasses import dataclass

_SCHEMA = re.compile(r"[^(]*\((.*)\)\s*->\s*(.*)", re.DOTALL)
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|[][(),]""")
_ALIAS_SET = re.compile(r"\(\w+(!?)\)")


@dataclass(frozen=True)
class _Argument:
    name: str
    type: str
    default: str | None
    position: int | None  # None if it is keyword-only


def breaks(old: str, new: str) -> str | None:
    """The first reason why some old call would fail or mean something else."""
    (before, old_results), (after, new_results) = _parse(old), _parse(new)
    for name, was in before.items():
        now = after.get(name)
        if now is None:
            return f"{name} is gone"
        if now.type not in (was.type, f"{was.type}?"):
            return f"{name} has the type {now.type}, not {was.type}"
        if was.position not in (None, now.position):
            return f"{name} is no longer argument {was.position + 1}"
        if was.default not in (None, now.default):
            return f"{name} no longer defaults to {was.default}"
    if required := [
        name for name, now in after.items() if name not in before and now.default is None
    ]:
        return f"{required[0]} is new and has no default"
    return None if old_results == new_results else f"it returns {new_results}, not {old_results}"


def _parse(schema: str) -> tuple[dict[str, _Argument], str]:
    # The letters of alias sets shift when an argument is added, and have no meaning of their own.
    match = _SCHEMA.fullmatch(_ALIAS_SET.sub(r"(\1)", schema))
    if not match:
        return {}, schema
    arguments, by_position = {}, True
    for position, item in enumerate(filter(None, split_items(match[1]))):
        if item == "*":
            by_position = False
            continue
        declared, equals, default = item.partition("=")
        kind, _, name = declared.strip().rpartition(" ")
        shown = kind.replace("(!)", "!").replace("()", "")
        arguments[name] = _Argument(
            name, shown, default if equals else None, position if by_position else None
        )
    return arguments, match[2]


def split_items(text: str) -> list[str]:
    items, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if token[0] == "," and depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
    return [*items, text[start:].strip()]
