"""Joins units that only instantiate templates of the same headers, which are then parsed once."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from build_tools._cxx.declarations import without_instantiations
from build_tools._cxx.source import Source
from build_tools._plan.model import Plan, Unit
from build_tools._recipe.model import BINDING_PREFIX
from build_tools._recipe.sources import MAIN, owner_of
from build_tools._sources.tree import Tree
from build_tools._util import log

_LARGEST_TEXT = 1 << 16
_NUMBER = re.compile(r"\b\d+")


@dataclass(frozen=True)
class Batch:
    """The units of one compiler run. Usually there is only one."""

    units: tuple[Unit, ...]
    source: str
    text: bytes | None = None  # of the joined source, if there are several units

    @property
    def title(self) -> str:
        more = len(self.units) - 1
        return self.units[0].source + (f" and {more} like it" if more else "")


def batches(plan: Plan) -> list[Batch]:
    """The result depends only on the plan, so the wheel is the same on any number of cores."""
    fork = plan.sources.fork
    size, pins = plan.recipe.library.batch, {MAIN: fork.pin, **fork.pins}
    working_copies = {name for name, pin in pins.items() if "tree_sha256" in pin}
    if working_copies:
        log.debug("a source's units are not batched, because it is a working copy")
    alike: dict[object, list[Unit]] = {}
    for unit in plan.units:
        may_join = size > 1 and owner_of(plan.recipe, unit.source).name not in working_copies
        frame = _frame(fork, unit) if may_join and unit.language == "device" else None
        settings = replace(unit, source=posixpath.dirname(unit.source))
        alike.setdefault((settings, frame) if frame else unit, []).append(unit)
    parts: list[tuple[Unit, ...]] = []
    for units in alike.values():
        parts += _split({u: _sort_key(fork, u) for u in units}, size) if units[1:] else zip(units)
    return [_joined(plan, units) for part in parts for units in _edited_apart(fork, part)]


def _edited_apart(fork: Tree, units: tuple[Unit, ...]) -> Iterator[tuple[Unit, ...]]:
    """An edited unit compiles alone. This comes after the split, so other batches stay the same."""
    edited = [unit for unit in units if len(units) > 1 and fork.resolve(unit.source) in fork.edits]
    if others := tuple(unit for unit in units if unit not in edited):
        yield others
    yield from zip(edited)


def _frame(fork: Tree, unit: Unit) -> str | None:
    """What is left of the unpatched unit without its instantiations. Equal ones can be joined."""
    pinned = fork.resolve(unit.source)
    if unit.source.startswith(BINDING_PREFIX) or pinned not in fork.digests:
        return None
    raw = fork.read_unedited(pinned)
    if len(raw) > _LARGEST_TEXT or b"\\" in raw or b"/*" in raw:
        return None
    return without_instantiations(Source(raw))


def _sort_key(fork: Tree, unit: Unit) -> bytes:
    """Units with the same head dim or tile sizes share most of the templates below theirs."""
    code = Source(fork.read_unedited(fork.resolve(unit.source))).code
    return os.fsencode(" ".join([*_NUMBER.findall(code), unit.source]))


def _split(by_unit: Mapping[Unit, bytes], most: int) -> Iterator[tuple[Unit, ...]]:
    """Halves them at the first bit in which their keys differ, until each part is small enough.

    So a new file changes only the batch that it falls in.
    """
    width = max(map(len, by_unit.values()))
    keys = {unit: int.from_bytes(key.ljust(width, b"\0"), "big") for unit, key in by_unit.items()}
    parts = [sorted(keys, key=keys.__getitem__)]
    while parts:
        if len(part := parts.pop()) <= most:
            yield tuple(part)
        else:
            bit = 1 << (keys[part[0]] ^ keys[part[-1]]).bit_length() - 1
            parts += ([u for u in part if keys[u] & bit], [u for u in part if not keys[u] & bit])


def _joined(plan: Plan, units: tuple[Unit, ...]) -> Batch:
    first = units[0].source
    if len(units) == 1:
        return Batch(units, first)
    parts: list[bytes] = []
    for unit in units:
        source = Source(plan.sources.read(unit.source))
        # The includes are at the top, and the first unit has the same ones.
        start = source.directives[-1].end if parts else 0
        body = "\n" * source.code.count("\n", 0, start) + source.code[start:]
        parts.append(
            os.fsencode(f'#line 1 "{unit.source}"\n')
            + body.encode(errors="surrogateescape")
            + b"\n"
        )
    log.debug(
        "%s is batched with %d more, because they differ only in instantiations",
        first,
        len(units) - 1,
    )
    # It goes in the same folder as its units, so that their includes find the same files.
    stem, ending = posixpath.splitext(first)
    return Batch(units, f"{stem}.batch{ending}", b"".join(parts))
