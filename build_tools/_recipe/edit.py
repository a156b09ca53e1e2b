"""Changes a recipe's values and leaves its comments, layout and encoding as they were."""

import codecs
import difflib
import json
import re
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Table

from build_tools._recipe.load import RECIPE_LIMIT_MIB, parse_recipe
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import placed
from build_tools._recipe.values import tree_path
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
        self._text = read_user_text(path, RECIPE_LIMIT_MIB)
        self._document = tomlkit.parse(self._text)

    def recipe(self) -> Recipe:
        return parse_recipe(self._path, tomlkit.dumps(self._document))

    def content(self) -> bytes:
        if not self.edits:
            return self.original
        mark = next(mark for mark in _ENCODINGS if self.original.startswith(mark))
        line_end = re.search(r"\r\n?|\n|$", self.original.decode(_ENCODINGS[mark]))
        text = tomlkit.dumps(self._document).replace("\n", (line_end and line_end[0]) or "\n")
        return mark + text.encode(_ENCODINGS[mark])

    def lost_comments(self) -> list[str]:
        now = Counter(_comments(tomlkit.dumps(self._document)))
        return list(Counter(_comments(self._text)) - now)

    def set(self, key: Key, value: str | bool) -> None:
        key = self._as_written(key)
        old, new = _texts(self._at(key[:-1]).get(key[-1], [])), _texts(value)
        if old != new:
            self._put(key, value)
            self._record(key, old, new)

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
        """The comments after a table stay, because they describe the next one."""
        key, table = self._as_written(key), self._at(key[:-1])
        old: Any = table[key[-1]]
        shown = tomlkit.dumps(old.unwrap()).splitlines() if hasattr(old, "keys") else _texts(old)
        if parts := self._split_after(old):
            header = [*re.finditer(r"(?m)^[ \t]*\[.*\][ \t]*(#.*)?$", parts[0])][-1].start()
            self._document = tomlkit.parse(parts[0][:header] + parts[2].lstrip("\n"))
        else:
            del table[key[-1]]
        if isinstance(key[-1], int) and key[0] == "units":
            self.edits = [_renumbered(edit, key[-1]) for edit in self.edits]
        self._record(key, shown, [])

    def add_group(self, keys: Mapping[str, Any], name: str = "units") -> int:
        """Adds a `[[name]]` table after the last one, and returns its index."""
        groups = self._at((name,)) or []
        if isinstance(groups, Mapping):
            self._document[name] = [groups]
            groups = self._at((name,))
        text, index = tomlkit.dumps(keys), len(groups)
        if groups and (parts := self._split_after(groups[-1])):
            self._document = tomlkit.parse(f"{parts[0]}{parts[1]}\n[[{name}]]\n{text}{parts[2]}")
        elif name in self._document:
            groups.append(keys)
        else:
            self._document[name] = [keys]
        self._record((name, index), [], text.splitlines())
        return index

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

    def update_items(self, key: Key, old: Sequence[str], new: Sequence[str]) -> None:
        """`old` is the list as it was loaded. Unchanged items keep their spelling and comments."""
        if list(old) == list(new):
            return
        if not new:
            self.remove(key)
            return
        items = self._array(key)
        edits = difflib.SequenceMatcher(a=old, b=new, autojunk=False).get_opcodes()
        for _, start, end, first, last in (edit for edit in edits[::-1] if edit[0] != "equal"):
            if end - start == last - first == 1 and new[first] not in old and old[start] not in new:
                items[start] = new[first]  # a new value, which keeps the comment
                continue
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

    def _as_written(self, key: Key) -> Key:
        """A key of `[files]` is a path, which the recipe may spell as `./csrc/`."""
        names = self._at(key[:-1]) if key[:-1] == ("files",) else ()
        spelt = (n for n in names if placed(self.recipe(), tree_path(n.strip())) == key[-1])
        return next((("files", name) for name in spelt), key)

    def _array(self, key: Key) -> Any:
        value = self._at(key[:-1]).get(key[-1], [])
        if not value or not isinstance(value, list):  # absent, or one string for a list of one
            self._put(key, _texts(value))
        return self._at(key)

    def _put(self, key: Key, value: Any) -> None:
        """A new key goes right after the last one, before any comment on the next table."""
        if len(key) > 1 and isinstance(key[-2], str) and key[-2] not in self._at(key[:-2]):
            self._put(key[:-1], tomlkit.table() if len(key) == 2 else tomlkit.inline_table())
        table = self._at(key[:-1])
        if key[-1] not in table and (parts := self._split_after(table)):
            line = tomlkit.dumps({str(key[-1]): value})
            self._document = tomlkit.parse(parts[0] + parts[1] + line + parts[2])
        else:
            table[key[-1]] = value

    def _split_after(self, table: Any) -> tuple[str, str, str] | None:
        """The text before a table's last value, from there to its line's end, and the rest.

        None for a table that is not written as a header and plain keys.
        """
        items = dict(table.items()) if isinstance(table, Table) else {}
        if not items or any(isinstance(item, Table | AoT) for item in items.values()):
            return None
        [*_, last], marker = items, uuid.uuid4().hex
        value = table.item(last)
        table[last] = marker
        before, _, after = tomlkit.dumps(self._document).partition(f'"{marker}"')
        table[last] = value
        if not re.search(rf"(?m)^[ \t]*[\"']?{re.escape(last)}[\"']?[ \t]*=[ \t]*\Z", before):
            return None
        rest, _, after = after.partition("\n")
        return before, f"{value.as_string()}{rest}\n", after

    def _at(self, key: Key) -> Any:
        value: Any = self._document
        for part in key:
            if isinstance(part, str):
                value = value.get(part, {})
            elif not isinstance(value, Mapping):  # one table may stand for a list of one
                value = value[part]
        return value

    def _record(self, key: Key, removed: Sequence[str], added: Sequence[str]) -> None:
        if removed or added:
            name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]
            edit = RecipeEdit(name, tuple(map(redact, removed)), tuple(map(redact, added)))
            self.edits.append(edit)


def _comments(text: str) -> list[str]:
    tokens = re.findall(r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*""", text)
    return [token.strip() for token in tokens if token.startswith("#")]


def _renumbered(edit: RecipeEdit, removed: int) -> RecipeEdit:
    """So that an edit names its group as the written recipe numbers it."""
    match = re.fullmatch(r"units\[(\d+)\](.*)", edit.key)
    if not match or int(match[1]) <= removed or not (match[2] or edit.added):
        return edit
    return replace(edit, key=f"units[{int(match[1]) - 1}]{match[2]}")


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [
        str(item) if isinstance(item, str) else tomlkit.item(item).as_string() for item in items
    ]
