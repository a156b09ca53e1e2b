"""Writes a recipe as commented TOML for a person to read and edit."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit

from build_tools._recipe.model import Recipe
from build_tools._recipe.write import plain

_WIDTH = 100
_COMMENT = textwrap.TextWrapper(_WIDTH, "# ", "# ", break_long_words=False, break_on_hyphens=False)
# These keys come first in their table.
_LEADING = ("name", "version", "module", "backend", "abi", "sources", "exclude", "archs", "std")


def recipe_text(recipe: Recipe, comments: Mapping[str, str]) -> str:
    """`comments` maps a key, such as `library.archs`, to the comment that goes above it."""
    document = plain(recipe)
    lines = [*_comment(comments.get("format")), f"format = {document.pop('format')}"]
    for name, value in document.items():
        if isinstance(value, list):
            for index, table in enumerate(value):
                lines += ["", f"[[{name}]]", *_keys(table, f"{name}[{index}]", comments)]
        elif name == "sources":
            for source, table in value.items():
                header = f"sources.{source}"
                lines += [
                    "",
                    *_comment(comments.get(name)),
                    f"[{header}]",
                    *_keys(table, "source", {}),
                ]
        else:
            lines += ["", *_comment(comments.get(name)), f"[{name}]", *_keys(value, name, comments)]
    return "\n".join(lines) + "\n"


def _keys(table: Mapping[str, Any], where: str, comments: Mapping[str, str]) -> Iterator[str]:
    order = () if where in ("source", "files") else _LEADING
    for name in dict.fromkeys([*(name for name in order if name in table), *table]):
        yield from _comment(comments.get(f"{where}.{name}"))
        value = table[name]
        line = f"{tomlkit.key(name).as_string()} = {_value(value)}"
        if len(line) > _WIDTH and isinstance(value, list):
            yield from (f"{name} = [", *(f"  {_value(item)}," for item in value), "]")
        else:
            yield line


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {_value(item)}" for name, item in value.items()) + " }"
    return str(tomlkit.item(value).as_string())


def _comment(text: str | None) -> Iterator[str]:
    for paragraph in (text or "").split("\n"):
        printable = "".join(c if c.isprintable() else "?" for c in paragraph)
        yield from _COMMENT.wrap(printable)
