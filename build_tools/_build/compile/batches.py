"""Joins units that only instantiate templates of the same headers, which are then parsed once."""

import math
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from build_tools._cxx.text import without_comments
from build_tools._plan.model import Plan, Unit
from build_tools._recipe.model import BINDING_PREFIX
from build_tools._sources.tree import Tree

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<][^">\n]+[">][ \t]*\r?$', re.MULTILINE)
_INCLUDES_FIRST = re.compile(r"(?:\s*#[^\n]*\n)+[^#]*")
# An explicit instantiation defines no name, so the units cannot clash.
_INSTANTIATION = re.compile(r"\btemplate\s+(?![\s<])[^;]*;")
_FRAME = re.compile(r"(?:\s|\}|namespace\s+[\w:]+\s*\{|using\s[^;{}]*;)*")
_LARGEST_TEXT = 1 << 16


@dataclass(frozen=True)
class Batch:
    """What one compiler run takes: usually a single unit."""

    units: tuple[Unit, ...]
    source: str
    text: bytes | None = None  # of a source that the build makes

    @property
    def title(self) -> str:
        more = len(self.units) - 1
        return self.units[0].source + (f" and {more} like it" if more else "")


def batches(plan: Plan) -> list[Batch]:
    """They depend on the plan alone, so the wheel is the same on any number of cores."""
    fork = plan.sources.fork
    size = 1 if "tree_sha256" in fork.pin else plan.recipe.library.batch  # a working copy
    alike: dict[object, list[Unit]] = {}
    for unit in plan.units:
        frame = _frame(fork, unit) if size > 1 and unit.language == "device" else None
        settings = replace(unit, source=posixpath.dirname(unit.source))
        alike.setdefault((settings, frame) if frame else unit, []).append(unit)
    parts = (part for units in alike.values() for part in _split(units, size))
    return [_joined(plan, units) for part in parts for units in _edited_apart(fork, part)]


def _edited_apart(fork: Tree, units: tuple[Unit, ...]) -> Iterator[tuple[Unit, ...]]:
    """An edited unit compiles alone. It leaves after the split, so that no other batch changes."""
    edited = [unit for unit in units if len(units) > 1 and fork.resolve(unit.source) in fork.edits]
    if others := tuple(unit for unit in units if unit not in edited):
        yield others
    yield from zip(edited)


def _frame(fork: Tree, unit: Unit) -> str | None:
    """The unit's unpatched text less its instantiations, if it is only includes and those."""
    pinned = fork.resolve(unit.source)
    if unit.source.startswith(BINDING_PREFIX) or pinned not in fork.digests:
        return None
    raw = fork.read_unedited(pinned)
    if len(raw) > _LARGEST_TEXT or b"\\" in raw or b"/*" in raw:
        return None
    code = without_comments(raw.decode("latin-1"))
    frame, count = _INSTANTIATION.subn("", code)
    is_plain = _INCLUDES_FIRST.fullmatch(code) and _FRAME.fullmatch(_INCLUDE.sub("", frame))
    return " ".join(frame.split()) if count and is_plain else None


def _split(units: Sequence[Unit], most: int) -> Iterator[tuple[Unit, ...]]:
    ordered = sorted(units, key=lambda unit: unit.source)
    count = math.ceil(len(ordered) / most)
    for index in range(count):
        yield tuple(ordered[index * len(ordered) // count : (index + 1) * len(ordered) // count])


def _joined(plan: Plan, units: tuple[Unit, ...]) -> Batch:
    first = units[0].source
    if len(units) == 1:
        return Batch(units, first)
    parts: list[bytes] = []
    for unit in units:
        text = without_comments(plan.sources.read(unit.source).decode("latin-1"))
        body = _INCLUDE.sub("", text) if parts else text
        parts.append(os.fsencode(f'#line 1 "{unit.source}"\n') + body.encode("latin-1") + b"\n")
    # Beside its units, so that their includes resolve as before.
    stem, ending = posixpath.splitext(first)
    return Batch(units, f"{stem}.batch{ending}", b"".join(parts))
