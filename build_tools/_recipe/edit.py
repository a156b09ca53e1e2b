"""Changes a recipe's values and leaves its comments, layout and encoding as they were."""

import codecs
import difflib
import json
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from build_tools._recipe.load import RECIPE_LIMIT_MIB, parse_recipe
from build_tools._recipe.model import Recipe
from build_tools._util import redact
from build_tools._util.text import read_user_text

Key = tuple[str | int, ...]

_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


@dataclass(frozen=True)
class RecipeEdit:
    key: str
    removed: tuple[str, ...]
    added: tuple[str, ...]


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class RecipeEditor:
    def __init__(self, path: Path) -> None:
        self.original = path.read_bytes()
        self.edits: list[RecipeEdit] = []
        self._path = path
        self._document = tomlkit.parse(read_user_text(path, RECIPE_LIMIT_MIB))

    def recipe(self) -> Recipe:
        return parse_recipe(self._path, tomlkit.dumps(self._document))

    def content(self) -> bytes:
        if not self.edits:
            return self.original
        mark = next(mark for mark in _ENCODINGS if self.original.startswith(mark))
        line_end = re.search(r"\r\n?|\n|$", self.original.decode(_ENCODINGS[mark]))
        text = tomlkit.dumps(self._document).replace("\n", (line_end and line_end[0]) or "\n")
        return mark + text.encode(_ENCODINGS[mark])

    def set(self, key: Key, value: str) -> None:
        table = self._at(key[:-1])
        old = _texts(table.get(key[-1], []))
        if old != [value]:
            table[key[-1]] = value
            self._record(key, old, [value])

    def rename(self, key: Key, name: str, value: str) -> None:
        """The new key takes the old one's line, and so its comment."""
        table, marker = self._at(key[:-1]), uuid.uuid4().hex
        self._record(key, _texts(table[key[-1]]), [])
        table[key[-1]] = marker
        line = rf"""(["']?){key[-1]}\1(\s*=\s*)["']+{marker}["']+"""
        text = re.sub(line, lambda m: name + m[2] + toml_string(value), self._document.as_string())
        self._document = tomlkit.parse(text)
        self._record((*key[:-1], name), [], [value])

    def remove(self, key: Key) -> None:
        table = self._at(key[:-1])
        old = table[key[-1]]
        is_table = isinstance(old, Mapping)
        shown = tomlkit.dumps(old.unwrap()).splitlines() if is_table else _texts(old)
        del table[key[-1]]
        self._record(key, shown, [])

    def replace_items(self, key: Key, replacements: Mapping[int, Sequence[str]]) -> None:
        """Replaces the item at each index with any number of items."""
        for index in sorted(replacements, reverse=True):
            items, new = self._array(key), list(replacements[index])
            old = _texts(items[index])
            if not new:
                del items[index]
            elif new[:1] != old:
                items[index] = new[0]
            for offset, item in enumerate(new[1:], start=1):
                items.insert(index + offset, item)
            self._record(key, [t for t in old if t not in new], [t for t in new if t not in old])

    def rewrite_items(self, key: Key, new: Sequence[str]) -> None:
        """Replaces the whole list. Unchanged items keep their lines and comments."""
        items = self._array(key)
        old = _texts(items)
        edits = difflib.SequenceMatcher(a=old, b=new, autojunk=False).get_opcodes()
        for _, start, end, first, last in (edit for edit in edits[::-1] if edit[0] != "equal"):
            for index in reversed(range(start, end)):
                del items[index]
            for offset, item in enumerate(new[first:last]):
                items.insert(start + offset, item)
        removed, added = [t for t in old if t not in new], [t for t in new if t not in old]
        self._record(key, *((removed, added) if removed or added else (old, new)))

    def extend(self, key: Key, added: Sequence[str]) -> None:
        if added:
            self._array(key).extend(added)
            self._record(key, [], added)

    def _array(self, key: Key) -> Any:
        table = self._at(key[:-1])
        if not isinstance(table.get(key[-1]), list):  # absent, or one string for a list of one
            table[key[-1]] = _texts(table.get(key[-1], []))
        return table[key[-1]]

    def _at(self, key: Key) -> Any:
        value: Any = self._document
        for part in key:
            # One table may stand for a list of one.
            value = value if isinstance(part, int) and isinstance(value, Mapping) else value[part]
        return value

    def _record(self, key: Key, removed: Sequence[str], added: Sequence[str]) -> None:
        if removed or added:
            name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]
            edit = RecipeEdit(name, tuple(map(redact, removed)), tuple(map(redact, added)))
            self.edits.append(edit)


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [str(item) if isinstance(item, str) else item.as_string() for item in items]
