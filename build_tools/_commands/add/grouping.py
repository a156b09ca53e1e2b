"""The recipe's `[library]` and `[[units]]`, with each setting stated once."""

import itertools
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from build_tools._backends.target import Target
from build_tools._commands.add import archs
from build_tools._commands.add.folding import fold
from build_tools._commands.add.machine import USUAL_ARCHS, Machine
from build_tools._commands.add.survey import Compilation, Extension, Settings, Survey
from build_tools._plan.units import LANGUAGES
from build_tools._recipe.model import LibrarySettings, UnitSettings
from build_tools._sources.tree import Tree


@dataclass(frozen=True)
class Grouped:
    library: LibrarySettings
    units: tuple[UnitSettings, ...]
    why_archs: str


def group(survey: Survey, tree: Tree, machine: Machine, notes: list[str]) -> Grouped:
    # The one with the most device code leads, since the self-test goes by its archs.
    main = max(survey.extensions, key=lambda e: sum(unit.on_device for unit in e.units))
    extensions = [main, *(extension for extension in survey.extensions if extension is not main)]
    every = [unit for extension in extensions for unit in extension.units]
    device = [unit for unit in every if unit.on_device]
    backend = ("rocm" if machine.backend == "rocm" else "cuda") if device else "cpu"
    targets, why = _library_archs(device, backend, survey, machine, notes)
    shared = Settings(
        include=_common([_folders(unit, tree) for unit in every]),
        defines=tuple(
            define
            for define in every[0].settings.defines
            if all(define in unit.settings.defines for unit in every)
        ),
    )
    flags = {
        on_device: _same([_flags(u, backend) for u in every if u.on_device == on_device])
        for on_device in (False, True)
    }
    linked = [name for extension in extensions for name in extension.libraries]
    uses_openmp = any("-fopenmp" in flag for unit in every for flag in unit.settings.flags)
    library = LibrarySettings(
        module=main.module,
        backend=backend,
        archs=tuple(map(str, targets)),
        std=max(unit.settings.std or "c++17" for unit in every),
        include=shared.include,
        defines=shared.defines,
        cxx_flags=flags[False],
        cuda_flags=flags[True] if backend == "cuda" else (),
        hip_flags=flags[True] if backend == "rocm" else (),
        libraries=tuple(dict.fromkeys([*linked, *["gomp"] * uses_openmp])),
    )
    groups = (_groups(extension, library, targets, tree) for extension in extensions)
    return Grouped(library, tuple(unit for units in groups for unit in units), why)


def _library_archs(
    units: Sequence[Compilation], backend: str, survey: Survey, machine: Machine, notes: list[str]
) -> tuple[tuple[Target, ...], str]:
    if not units or machine.archs:
        return machine.archs if units else (), ""
    own = [name for unit in units for name in unit.settings.archs]
    if targets := archs.known_targets(own, backend, machine.cuda, notes):
        if not survey.asked_for_gpu:
            return targets, ""
        return targets, "The fork builds for the GPU at hand, and was told of an H100. List yours."
    named = archs.named_in_paths(unit.source for unit in units)
    if targets := archs.known_targets(named, backend, machine.cuda, []):
        return targets, "The fork's build names none; these come from its folders' names."
    usual = archs.known_targets(USUAL_ARCHS[backend], backend, machine.cuda, [])
    return usual, "The fork names none. List the GPUs that you use."


def _groups(
    extension: Extension, library: LibrarySettings, targets: Sequence[Target], tree: Tree
) -> list[UnitSettings]:
    files: dict[UnitSettings, list[str]] = {}
    for unit in sorted(extension.units, key=lambda unit: (unit.on_device, unit.source)):
        key = (
            {"cuda": "cuda_flags", "rocm": "hip_flags"}[library.backend]
            if unit.on_device
            else "cxx_flags"
        )
        own_flags = () if getattr(library, key) else _flags(unit, library.backend)
        is_plain = (LANGUAGES[posixpath.splitext(unit.source)[1]] == "device") == unit.on_device
        settings = UnitSettings(
            sources=(),
            module=None if extension.module == library.module else extension.module,
            archs=_unit_archs(unit, extension, targets, tree),
            language=None if is_plain else "device",
            include=_folders(unit, tree)[len(library.include) :],
            defines=tuple(d for d in unit.settings.defines if d not in library.defines),
            **{key: own_flags},  # type: ignore[arg-type]
        )
        files.setdefault(settings, []).append(unit.source)
    folded = ((settings, fold(sources, tree.readable)) for settings, sources in files.items())
    return [replace(settings, sources=f.sources, exclude=f.exclude) for settings, f in folded]


def _unit_archs(
    unit: Compilation, extension: Extension, targets: Sequence[Target], tree: Tree
) -> tuple[str, ...]:
    if not unit.on_device or b"PYBIND11_MODULE" in tree.read(unit.source):
        return ()
    # CMake forks may give each file its own.
    own = tuple(target.name for target in targets if target.name in unit.settings.archs)
    has_fewer = any(
        set(other.settings.archs) - set(unit.settings.archs) for other in extension.units
    )
    return own if own and has_fewer else archs.archs_for(unit.source, targets)


def _folders(unit: Compilation, tree: Tree) -> tuple[str, ...]:
    """A compiler passes over a folder that is not there; a recipe does not."""
    return tuple(f for f in unit.settings.include if tree.resolve(f) in tree.folders)


def _flags(unit: Compilation, backend: str) -> tuple[str, ...]:
    flags = unit.settings.flags
    return tuple(f for f in flags if backend != "rocm" or not f.startswith("-U__CUDA_NO"))


def _common(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Their shared start, since the order of folders matters."""
    shared = itertools.takewhile(lambda row: len(set(row)) == 1, zip(*lists, strict=False))
    return tuple(row[0] for row in shared)


def _same(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return lists[0] if len(set(lists)) == 1 else ()
