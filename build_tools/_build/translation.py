"""What the compilers get in place of a plan whose CUDA sources are hipified."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._backends.protocol import SourceGroup
from build_tools._plan.model import Plan, Sources, Unit
from build_tools._recipe.model import BINDING_PREFIX
from build_tools._toolchains.model import Toolchain
from build_tools._util import Cache

_BINDING = BINDING_PREFIX.rstrip("/")


@dataclass(frozen=True)
class Translated:
    """Its sources still have the originals, beside the copies."""

    plan: Plan
    units: Mapping[Unit, Unit]  # by the original unit
    originals: Mapping[str, str] = field(default_factory=dict)  # paths, by the copy's

    def original_place(self, path: str, line: int) -> tuple[str, int]:
        """Where a line of a copy comes from. Any other path stays as it is."""
        if (original := self.originals.get(path)) is None:
            return path, line
        return original, line and _original_line(self.plan.sources, original, path, line)


def translated(plan: Plan, folder: Path, toolchain: Toolchain, cache: Cache) -> Translated:
    """`folder` is for the translator's own use, and makes its next run quicker."""
    present = set(plan.sources.compilable if plan.hipified else ())  # a patch may be left out
    wanted = (unit for unit in plan.units if (unit.module, unit.source) in plan.hipified)
    chosen = [unit for unit in wanted if unit.source in present]
    units = {unit: unit for unit in plan.units}
    if not chosen:
        return Translated(plan, units)
    by_settings: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for unit in chosen:
        by_settings.setdefault((unit.module, unit.include), []).append(unit.source)
    groups = [SourceGroup(tuple(paths), include) for (_, include), paths in by_settings.items()]
    whole = plan.sources.fork.with_folder(_BINDING, plan.sources.binding)
    done = backend_of(plan.recipe).translator.translate(whole, groups, folder, toolchain, cache)
    for unit in chosen:
        source = done.copies.get(unit.source, unit.source)
        units[unit] = replace(unit, source=source, include=(*unit.include, *done.include))
    of_binding = [path for path in done.tree.edits if path.startswith(BINDING_PREFIX)]
    of_fork = {path: text for path, text in done.tree.edits.items() if path not in of_binding}
    fork, binding = plan.sources.fork.edited(of_fork), done.tree.below(_BINDING)
    sources = replace(plan.sources, fork=fork, binding=binding)
    originals = {copy: original for original, copy in done.copies.items()}
    distinct = tuple(dict.fromkeys(units.values()))  # a recipe may name an old copy too
    return Translated(replace(plan, sources=sources, units=distinct), units, originals)


def _original_line(sources: Sources, original: str, copy: str, line: int) -> int:
    """Lines are added at the top, so a changed block is counted from its end."""
    before, after = (sources.read(path).splitlines() for path in (original, copy))
    blocks = difflib.SequenceMatcher(None, before, after).get_opcodes()
    for _, start, end, _, end_in_copy in blocks:
        if line <= end_in_copy:
            return max(start + 1, end - (end_in_copy - line))
    return len(before)
