"""Every include that resolved at the old pin still resolves, and so does each new one."""

import posixpath
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import replace

from build_tools._backends import backend_of
from build_tools._commands.bump.checks.failure import (
    FailedCheck,
    Fix,
    exclude_fixes,
    item,
    only_fix,
)
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.headers import (
    PROVIDED,
    FoundHeader,
    find_headers,
    is_of_toolchain,
    was_in_fork,
)
from build_tools._commands.bump.drift.moves import is_code, shared_length
from build_tools._commands.bump.drift.pins import Pins, Side
from build_tools._cxx.includes import Code, Include
from build_tools._recipe.sources import owner_of
from build_tools._sources.fetch import selection_of
from build_tools._util import globs, listing

_MOST_FILES_TO_LIST = 8


def check_includes(pins: Pins, notes: list[str]) -> Iterator[FailedCheck]:
    old, new = pins.old.compiled, pins.new.compiled
    was_missing = {(pins.patched.new_path(i.path), i.spelling) for i in old.missing}
    missing = [i for i in new.missing if (i.path, i.spelling) not in was_missing]
    computed = [i for r in new.reaches for i in r.unknown if i.spelling.isidentifier()]
    if computed and any(
        pins.patched.new_path(path) != path for path in old.code.paths if is_code(path)
    ):
        where = f"{computed[0].path}:{computed[0].line}"
        notes.append(f"files moved, and the computed #include at {where} is not checked")
    if not missing:
        return
    was_found = {(pins.patched.new_path(i.path), i.spelling) for i in old.found}
    outside = {i.spelling for i in old.missing} - {i.spelling for i in old.found}
    lost = [i for i in missing if (i.path, i.spelling) in was_found]
    added = [i for i in missing if i not in lost and i.spelling not in outside]
    live = set(new.live.outside) if added else set()
    found_before = {include.spelling: header for include, header in old.found.items()}
    added = [i for i in added if i in live and not is_of_toolchain(i, old)]
    added = [i for i in added if not _is_optional(i, new)]
    wanted = {include.spelling: include for include in reversed([*lost, *added])}
    headers = dict(find_headers(old, new, pins.new.whole, list(wanted.values())))
    unknown, knows_toolchain = [], backend_of(new.recipe).compiler.compiles_device_units
    for include in sorted(wanted.values()):
        where = f"{include.path}:{include.line} includes {include.spelling}"
        if found := headers.get(include):
            message = f"{where}, but the recipe does not reach {found.path}."
            yield FailedCheck("includes", message, _fixes(pins.new, found), True)
        elif header := found_before.get(include.spelling):
            message = f"{where}, which was {header}. The new pin has no such file{_hint(pins)}"
            yield FailedCheck("includes", message, (), True)
        elif knows_toolchain and _is_expected_in_fork(include, old):
            message = f"{where}, but the new pin has no such file{_hint(pins)}"
            yield FailedCheck("includes", message, (), True)
        elif not PROVIDED.match(include.name):
            unknown.append(include.spelling)
    if unknown:
        notes.append(f"the toolchain must now have {listing(unknown, 4)}, which is not checked")


def _is_optional(include: Include, compiled: Compiled) -> bool:
    tests = (directive.argument for directive in compiled.sources[include.path].directives)
    return any("__has_include" in test and include.name in test for test in tests)


def _is_expected_in_fork(include: Include, old: Compiled) -> bool:
    is_quoted = include.spelling.startswith('"') and not PROVIDED.match(include.name)
    return is_quoted or was_in_fork(include, old)


def _hint(pins: Pins) -> str:
    whole = pins.new.whole
    if unread := whole.unread_submodules:
        return f", unless it is in a submodule that the recipe leaves out: {listing(unread, 4)}."
    if ".gitmodules" in whole.files and not whole.gitlinks:
        return ". An archive may lack its submodules; --git moves the recipe to the repository."
    return (
        ". If a script of the fork writes it, run that with [[generate]]; --read-build finds those "
        "that its build starts. Otherwise add it with a patch."
    )


def _fixes(side: Side, header: FoundHeader) -> tuple[Fix, ...]:
    """All that the header needs, so that the next run does not stop at what it includes."""
    compiled, recipe = side.compiled, side.compiled.recipe
    fork = compiled.code.sources.fork
    files = tuple(sorted(fork.file_set.union(side.whole.files).difference(fork.links)))
    contents = ChainMap(_Unselected(side), dict(fork.contents))  # type: ignore[arg-type]
    wide = Code(replace(compiled.code.sources, fork=replace(fork, files=files, contents=contents)))
    folders = [header.folder] if header.folder else []
    include = (*recipe.library.include, *(f for g in recipe.units for f in g.include), *folders)
    fixes = []
    for path in wide.reach([header.path], include).files:
        if path not in compiled.code.paths:
            owner = owner_of(recipe, path)
            own = owner.own_path(path)
            hiding = [glob for glob in owner.settings.exclude if globs.covers(glob, own)]
            fixes += [item(f"{owner.table}.exclude", glob, "remove") for glob in hiding]
            is_selected = replace(selection_of(owner), exclude=()).takes(own)
            fixes += [] if is_selected else [only_fix(recipe, path)]
    if len(fixes) > _MOST_FILES_TO_LIST and (added := [f for f in fixes if f.action == "add"]):
        parents = {posixpath.dirname(fix.line.strip('",')) for fix in added}
        fixes = [fix for fix in fixes if fix.action != "add"] + _outermost(added[0].key, parents)
    return (*dict.fromkeys(fixes), *(item("library.include", folder) for folder in folders))


def _outermost(key: str, folders: set[str]) -> list[Fix]:
    top = (f for f in sorted(folders) if not any(f.startswith(f"{o}/") for o in folders if o))
    return [item(key, folder or "*") for folder in top]


class _Unselected(Mapping[str, bytes]):
    """The fork's files that the recipe does not select. Each is read when it is asked for."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._paths = side.whole.files.keys() - side.compiled.code.paths

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __getitem__(self, path: str) -> bytes:
        if path not in self._paths:
            raise KeyError(path)
        return dict(self._side.read([path]))[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def check_op_package_includes(pins: Pins) -> Iterator[FailedCheck]:
    """The vendor's build chooses the include folders, but each header must be selected."""

    def unselected(side: Side) -> Iterator[tuple[Include, str]]:
        package, code = side.compiled.recipe.op_package, side.compiled.code
        own = package.operators if package else ()
        files = [p for p in code.paths if is_code(p) and any(f"/{n}/" in f"/{p}" for n in own)]
        for include in code.reach(sorted(files), ()).missing:
            beside = posixpath.normpath(f"{posixpath.dirname(include.path)}/{include.name}")
            found = [p for p in side.whole.files if p == beside or p.endswith(f"/{include.name}")]
            if found and include.spelling.startswith('"') and code.paths.isdisjoint(found):
                yield include, max(found, key=lambda path: shared_length(path, beside))

    known = {include.spelling for include, _ in unselected(pins.old)}
    for include, header in unselected(pins.new):
        if include.spelling not in known:
            message = f"{include.path}:{include.line} includes {header}, which is not selected."
            yield FailedCheck(
                "includes", message, _fixes(pins.new, FoundHeader(header, None)), True
            )


def check_included_units(pins: Pins) -> Iterator[FailedCheck]:
    """A source file that is compiled and also included defines its functions twice."""

    def included(compiled: Compiled) -> dict[str, Include]:
        return {path: i for i, path in compiled.found.items() if path in compiled.all_units}

    before = set(map(pins.patched.new_path, included(pins.old.compiled)))
    for path, include in included(pins.new.compiled).items():
        if path not in before and path in pins.new.compiled.live.sources:
            message = f"{include.path} now includes {path}, which the recipe also compiles."
            yield FailedCheck("units", message, exclude_fixes(pins.new.compiled, path), True)
