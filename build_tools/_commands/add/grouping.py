"""Groups a fork's files into `[library]` and `[[units]]`, so that each setting is stated once."""

import itertools
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from build_tools._backends import backend_named
from build_tools._backends.target import Target
from build_tools._commands.add import archs
from build_tools._commands.add.fork_build import Compilation, CompileSettings, Extension, ForkBuild
from build_tools._commands.add.globs import as_globs
from build_tools._commands.add.machine import Machine
from build_tools._plan.units import LANGUAGES
from build_tools._recipe.model import LibrarySettings, UnitSettings
from build_tools._sources.tree import Tree


@dataclass(frozen=True)
class Grouped:
    library: LibrarySettings
    units: tuple[UnitSettings, ...]
    archs_comment: str


def group(build: ForkBuild, tree: Tree, machine: Machine, notes: list[str]) -> Grouped:
    # The extension with the most device units is the main module: the self-test uses its archs.
    main = max(build.extensions, key=lambda e: sum(unit.on_device for unit in e.units))
    extensions = [main, *(extension for extension in build.extensions if extension is not main)]
    all_units = [unit for extension in extensions for unit in extension.units]
    device = [unit for unit in all_units if unit.on_device]
    backend = machine.device_backend if device else "cpu"
    targets, comment = _library_archs(device, backend, build, machine, notes)
    shared = CompileSettings(
        include=_common_prefix([_folders(unit, tree) for unit in all_units]),
        defines=tuple(
            define
            for define in all_units[0].settings.defines
            if all(define in unit.settings.defines for unit in all_units)
        ),
    )
    flags: dict[str, Any] = {
        _flags_key(on_device, backend): _if_all_equal(
            [_flags(unit, backend) for unit in all_units if unit.on_device == on_device]
        )
        for on_device in (True, False)
    }
    linked = [name for extension in extensions for name in extension.libraries]
    uses_openmp = any("-fopenmp" in flag for unit in all_units for flag in unit.settings.flags)
    library = LibrarySettings(
        module=main.module,
        backend=backend,
        archs=tuple(map(str, targets)),
        std=max(unit.settings.std or "c++17" for unit in all_units),
        include=shared.include,
        defines=shared.defines,
        libraries=tuple(dict.fromkeys([*linked, "gomp"] if uses_openmp else linked)),
    )
    library = replace(library, **flags)
    groups = (_groups(extension, library, targets, tree) for extension in extensions)
    return Grouped(library, tuple(unit for units in groups for unit in units), comment)


def _library_archs(
    units: Sequence[Compilation], backend: str, build: ForkBuild, machine: Machine, notes: list[str]
) -> tuple[tuple[Target, ...], str]:
    if not units or machine.archs:
        return machine.archs if units else (), ""
    own = [name for unit in units for name in unit.settings.archs]
    if targets := archs.known_targets(own, backend, machine.cuda, notes):
        if not build.asked_for_gpu:
            return targets, ""
        return targets, "The fork builds for the local GPU, and `add` reported an H100. List yours."
    if targets := archs.named_in_paths((u.source for u in units), backend, machine.cuda):
        return targets, "The fork's build names no archs. These come from its folder names."
    usual = archs.known_targets(machine.arch_names, backend, machine.cuda, [])
    return usual, "The fork names no archs. List the GPUs that you use."


def _groups(
    extension: Extension, library: LibrarySettings, targets: Sequence[Target], tree: Tree
) -> list[UnitSettings]:
    files: dict[UnitSettings, list[str]] = {}
    for unit in sorted(extension.units, key=lambda unit: (unit.on_device, unit.source)):
        key = _flags_key(unit.on_device, library.backend)
        own_flags = () if getattr(library, key) else _flags(unit, library.backend)
        has_default_language = (
            LANGUAGES[posixpath.splitext(unit.source)[1]] == "device"
        ) == unit.on_device
        settings = UnitSettings(
            sources=(),
            module=None if extension.module == library.module else extension.module,
            archs=_unit_archs(unit, extension, library.backend, targets, tree),
            language=None if has_default_language else "device",
            include=_folders(unit, tree)[len(library.include) :],
            defines=tuple(d for d in unit.settings.defines if d not in library.defines),
            **{key: own_flags},  # type: ignore[arg-type]
        )
        files.setdefault(settings, []).append(unit.source)
    globs = ((settings, as_globs(sources, tree.readable)) for settings, sources in files.items())
    return [replace(settings, sources=g.sources, exclude=g.exclude) for settings, g in globs]


def _unit_archs(
    unit: Compilation, extension: Extension, backend: str, targets: Sequence[Target], tree: Tree
) -> tuple[str, ...]:
    if not unit.on_device or b"PYBIND11_MODULE" in tree.read(unit.source):
        return ()
    # A CMake fork may give each file its own archs.
    own = tuple(target.name for target in targets if target.name in unit.settings.archs)
    has_fewer = any(
        set(other.settings.archs) - set(unit.settings.archs) for other in extension.units
    )
    return own if own and has_fewer else archs.archs_for(unit.source, backend, targets)


def _folders(unit: Compilation, tree: Tree) -> tuple[str, ...]:
    """The include folders that exist. A compiler ignores a missing one, but a recipe must not."""
    return tuple(f for f in unit.settings.include if tree.resolve(f) in tree.folders)


def _flags(unit: Compilation, backend: str) -> tuple[str, ...]:
    ignored = backend_named(backend).forks.ignored_flags
    return tuple(flag for flag in unit.settings.flags if not flag.startswith(ignored))


def _flags_key(on_device: bool, backend: str) -> str:
    return backend_named(backend).compiler.flags_key if on_device else "cxx_flags"


def _common_prefix(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Only a prefix can be shared, because the order of include folders matters."""
    shared = itertools.takewhile(lambda row: len(set(row)) == 1, zip(*lists, strict=False))
    return tuple(row[0] for row in shared)


def _if_all_equal(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return lists[0] if len(set(lists)) == 1 else ()
