"""Groups a fork's files into `[library]` and `[[units]]`, so that each setting is stated once."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from build_tools._backends import backend_named
from build_tools._backends.parse import parse_targets
from build_tools._backends.target import Target
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.fork_build import Compilation, Extension, ForkBuild
from build_tools._commands.add.globs import as_globs
from build_tools._plan.units import LANGUAGES
from build_tools._recipe.model import LibrarySettings, UnitSettings
from build_tools._sources.tree import Tree
from build_tools._util import InputError, listing

_ArchsOf = Callable[[Compilation], tuple[str, ...]]


def group(
    build: ForkBuild, tree: Tree, context: AddContext
) -> tuple[LibrarySettings, tuple[UnitSettings, ...], str]:
    """Also returns a comment on where the library's archs come from."""
    # The extension with the most device units is the main module: the self-test uses its archs.
    main = max(build.extensions, key=lambda e: sum(unit.on_device for unit in e.units))
    extensions = [main, *(extension for extension in build.extensions if extension is not main)]
    all_units = [unit for extension in extensions for unit in extension.units]
    device = [unit for unit in all_units if unit.on_device]
    backend = context.device_backend if device else "cpu"
    targets, comment = _library_archs(device, backend, build, context)
    defines = [unit.settings.defines for unit in all_units]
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
        include=_common_prefix([_folders(unit, tree) for unit in all_units]),
        defines=tuple(d for d in defines[0] if all(d in others for others in defines)),
        libraries=tuple(dict.fromkeys([*linked, "gomp"] if uses_openmp else linked)),
        hipify=main.hipify,
        **flags,
    )
    foreign = backend_named(backend).forks.foreign_flags
    given = dict.fromkeys(flag for unit in device for flag in unit.settings.flags)
    if dropped := [flag for flag in given if flag.startswith(foreign)]:
        context.notes.append(
            f"these flags are left out, since only nvcc has them: {listing(dropped)}"
        )
    archs_of = _unit_archs(device, backend, targets, tree, context)
    groups = (_groups(extension, library, archs_of, tree) for extension in extensions)
    return library, tuple(unit for units in groups for unit in units), comment


def _library_archs(
    units: Sequence[Compilation], backend: str, build: ForkBuild, context: AddContext
) -> tuple[tuple[Target, ...], str]:
    if not units or context.archs:
        return context.archs if units else (), ""
    own = [name for unit in units for name in unit.settings.archs]
    if targets := known_targets(own, backend, context.cuda, context.notes):
        if not build.asked_for_gpu:
            return targets, ""
        return targets, "The fork builds for the local GPU, and `add` reported an H100. List yours."
    if targets := named_in_paths((u.source for u in units), backend, context.cuda):
        return targets, "The fork's build names no archs. These come from its folder names."
    usual = known_targets(context.arch_names, backend, context.cuda, [])
    return usual, "The fork names no archs. List the GPUs that you use."


def _groups(
    extension: Extension, library: LibrarySettings, archs_of: _ArchsOf, tree: Tree
) -> list[UnitSettings]:
    files: dict[UnitSettings, list[str]] = {}
    for unit in sorted(extension.units, key=lambda unit: (unit.on_device, unit.source)):
        key = _flags_key(unit.on_device, library.backend)
        own_flags = () if getattr(library, key) else _flags(unit, library.backend)
        by_ending = LANGUAGES[posixpath.splitext(unit.source)[1]] == "device"
        settings = UnitSettings(
            sources=(),
            module=None if extension.module == library.module else extension.module,
            archs=archs_of(unit),
            hipify=None if extension.hipify == library.hipify else extension.hipify,
            language=None if by_ending == unit.on_device else "device",
            include=_folders(unit, tree)[len(library.include) :],
            defines=tuple(d for d in unit.settings.defines if d not in library.defines),
            **{key: own_flags},  # type: ignore[arg-type]
        )
        files.setdefault(settings, []).append(unit.source)
    globs = ((settings, as_globs(sources, tree.readable)) for settings, sources in files.items())
    return [replace(settings, sources=g.sources, exclude=g.exclude) for settings, g in globs]


def _unit_archs(
    units: Sequence[Compilation],
    backend: str,
    library: Sequence[Target],
    tree: Tree,
    context: AddContext,
) -> _ArchsOf:
    """The archs that a unit is written for, even if the library has none of them. Empty for all."""

    def known(names: Iterable[str]) -> tuple[Target, ...]:
        return known_targets(names, backend, context.cuda, [])

    of_all_units = {target for unit in units for target in known(unit.settings.archs)}

    def archs_of(unit: Compilation) -> tuple[str, ...]:
        if not unit.on_device or b"PYBIND11_MODULE" in tree.read(unit.source):
            return ()
        own = known(unit.settings.archs)
        if own and of_all_units - {*own}:  # the fork gives each file or extension its own
            return tuple(map(str, own))
        if own and not context.archs:  # the fork compiles it for these, whatever its path says
            return archs_for(unit.source, backend, library)
        named = map(str, named_in_paths([unit.source], backend, context.cuda))
        usual = known([*named, *backend_named(backend).forks.usual_archs])
        return archs_for(unit.source, backend, library, own, usual)

    return archs_of


def _folders(unit: Compilation, tree: Tree) -> tuple[str, ...]:
    """The include folders that exist. A compiler ignores a missing one, but a recipe must not."""
    return tuple(f for f in unit.settings.include if tree.resolve(f) in tree.folders)


def _flags(unit: Compilation, backend: str) -> tuple[str, ...]:
    forks = backend_named(backend).forks
    ignored = (*forks.ignored_flags, *forks.foreign_flags)
    return tuple(flag for flag in unit.settings.flags if not flag.startswith(ignored))


def _flags_key(on_device: bool, backend: str) -> str:
    return backend_named(backend).compiler.flags_key if on_device else "cxx_flags"


def _common_prefix(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Only a prefix can be shared, because the order of include folders matters."""
    shared = itertools.takewhile(lambda row: len(set(row)) == 1, zip(*lists, strict=False))
    return tuple(row[0] for row in shared)


def _if_all_equal(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return lists[0] if len(set(lists)) == 1 else ()


def known_targets(
    names: Iterable[str], backend: str, toolkit: str, notes: list[str]
) -> tuple[Target, ...]:
    vendor, targets = backend_named(backend).targets, []
    for name in dict.fromkeys(names):
        try:
            [target] = parse_targets(name, backend)
            if reason := vendor.why_unsupported(target, toolkit):
                raise InputError(reason)
            targets.append(target)
        except InputError as error:
            notes.append(f"the fork's arch {name} is left out: {error}")
    return vendor.merged(targets)


def named_in_paths(paths: Iterable[str], backend: str, toolkit: str) -> tuple[Target, ...]:
    """The archs that appear in file and folder names, such as `sm90`."""
    names = filter(None, (_last_arch_name(path, backend) for path in paths))
    meant = map(backend_named(backend).forks.arch_meant_by, names)
    return known_targets(meant, backend, toolkit, [])


def archs_for(
    path: str, backend: str, library: Sequence[Target], *others: Sequence[Target]
) -> tuple[str, ...]:
    """Which of the library's archs to compile this unit for. Empty means all of them.

    If its path rules out all of them, it gets those of the first of `others` that has any for it.
    """
    if name := _last_arch_name(path, backend):
        for targets in filter(None, (library, *others)):
            served = backend_named(backend).forks.archs_served(name, targets)
            if served is None:
                return () if targets is library else tuple(map(str, targets))
            if served:
                return tuple(map(str, served))
    return ()


def _last_arch_name(path: str, backend: str) -> str | None:
    pattern = rf"(?<![a-z0-9]){backend_named(backend).forks.arch_in_path}(?![a-z0-9])"
    return next(reversed(re.findall(pattern, path.lower())), None)
