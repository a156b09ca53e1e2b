"""The binding is still compiled, and so is each operator that the fork still has."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from build_tools._commands.bump.checks.failure import FailedCheck, compile_fixes
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.pins import Pins
from build_tools._cxx.bindings import (
    BINDING_BLOCK,
    has_def_calls,
    has_unnamed_bindings,
    read_bindings,
)
from build_tools._cxx.source import Source
from build_tools._util import listing

_IMPL = re.compile(r'[.>]\s*impl\s*\(\s*(?:\w+\s*\(\s*)?"(?:\w+::)?([\w.]+)"')


def check_binding(pins: Pins, uncompiled: Collection[str]) -> Iterator[FailedCheck]:
    """`uncompiled` has the fork's source files that could be added to the recipe."""
    old, new = _bound_modules(pins.old.compiled), _bound_modules(pins.new.compiled)
    kept = set(pins.new.compiled.recipe.modules)
    lost = [module for module in old if module not in new and (module in kept or not new)]
    for module in lost:
        found = _units_with(pins, uncompiled, lambda source: bool(source.calls(BINDING_BLOCK)))
        found = [path for path in found if path in pins.whole.changed] or found
        where = f"The new pin has one in {listing(found, 4)}." if found else "Write a binding unit."
        message = (
            f"{module} has lost its binding: no unit has the PYBIND11_MODULE or TORCH_LIBRARY "
            f"that was in {old[module]}. {where}"
        )
        yield FailedCheck("binding", message, compile_fixes(pins.new.compiled, found[:4]))


def _bound_modules(compiled: Compiled) -> dict[str, str]:
    """A file with the binding block, by module."""
    modules: dict[str, str] = {}
    files = [path for path, source in compiled.sources.items() if _has_block(source)]
    for group, reach in zip(compiled.groups, compiled.reaches, strict=True):
        for path in files:
            if path in reach.files and _has_block(compiled.live.sources.get(path, Source(""))):
                modules.setdefault(group.module or compiled.recipe.library.module, path)
    return modules


def _has_block(source: Source) -> bool:
    is_likely = "PYBIND11_MODULE" in source.text or "TORCH_LIBRARY" in source.text
    return is_likely and bool(source.calls(BINDING_BLOCK))


def check_operators(
    pins: Pins, uncompiled: Collection[str], is_build_run: bool, unverified: list[str]
) -> Iterator[FailedCheck]:
    """An operator that the fork itself removed is no failure. The verdict names it."""
    old, new = pins.old.compiled, pins.new.compiled
    binds = any(map(has_def_calls, new.sources.values()))
    if binds and pins.changed_code and has_unnamed_bindings(list(new.live.sources.values())):
        unverified.append(
            "some operator names are computed, so only --verify can tell what is lost"
        )
    lost = old.bindings.keys() - new.bindings.keys()
    unimplemented = set(_registrations(old) - _registrations(new))
    hidden = lost & read_bindings(new.sources).keys() if lost else set()
    hidden |= (
        unimplemented & set(_implemented(new.sources.values()) - _registrations(new))
        if unimplemented
        else set()
    )
    if hidden and not is_build_run:
        message = (
            f"{listing(sorted(hidden))} is now bound under an #if that the recipe's macros turn "
            "off. Set that macro in library.defines, or use --read-build."
        )
        yield FailedCheck("operators", message)
    candidates = set(pins.whole.changed).intersection(uncompiled) if lost | unimplemented else ()
    for path, content in pins.new.read(sorted(candidates)):
        source = Source(content)
        if any(name in source.text for name in lost | unimplemented):
            # The unit may bind through the macros of a compiled header.
            headers = {p: s for p, s in new.live.sources.items() if p not in new.all_units}
            bound = read_bindings({**headers, path: source}).keys()
            if moved := sorted(lost & bound | unimplemented & set(_implemented([source]))):
                message = f"{listing(moved)} is now bound in {path}, which is not compiled."
                yield FailedCheck("operators", message, compile_fixes(new, [path]))


def registration_warnings(pins: Pins) -> Iterator[str]:
    """Changes that leave an operator's name and schema as they were."""
    old, new = pins.old.compiled, pins.new.compiled
    before, after = _namespaces(old), _namespaces(new)
    if after and (gone := sorted(before - after)):
        yield f"torch.ops.{listing(gone)} is gone; its operators are in {listing(sorted(after))}"
    if names := sorted(set(_registrations(old) - _registrations(new)) & new.bindings.keys()):
        yield f"{listing(names)} has lost a kernel: an m.impl call for it is gone or turned off"


def _namespaces(compiled: Compiled) -> set[str]:
    sources = compiled.live.sources.values() if compiled.bindings else ()
    blocks = (block for s in sources if _has_block(s) for block in s.calls(BINDING_BLOCK))
    return {block.argument or "" for block in blocks if "TORCH_LIBRARY" in block.text}


def _registrations(compiled: Compiled) -> Counter[str]:
    has_any = _implemented(compiled.sources.values())
    return _implemented(compiled.live.sources.values()) if has_any else has_any


def _implemented(sources: Collection[Source]) -> Counter[str]:
    return Counter(name for s in sources if "impl" in s.text for name in _IMPL.findall(s.code))


def _units_with(pins: Pins, paths: Collection[str], test: Callable[[Source], bool]) -> list[str]:
    return [path for path, content in pins.new.read(paths) if test(Source(content))]
