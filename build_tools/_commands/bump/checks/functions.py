"""No function that the compiled code calls is defined only in a unit that is not compiled."""

import functools
import re
from collections.abc import Collection, Iterator

from build_tools._commands.bump.checks.failure import FailedCheck, compile_fixes
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.pins import Pins
from build_tools._cxx.declarations import Declaration, functions
from build_tools._cxx.source import Source
from build_tools._util import listing

_INSTANTIATION = re.compile(
    r"(?<![.:>\w])template(?:\s*<\s*>|\s+(?=\w))[^;{(]*?(\w+)\s*(?:<[^;{]*?>\s*)?\("
)
_CALLED = re.compile(r"\b(\w+)\s*[(<]")


def check_functions(pins: Pins, uncompiled: Collection[str]) -> Iterator[FailedCheck]:
    """A fork may have thousands of other units, so only one that has such a name is parsed."""
    if not uncompiled:
        return
    finder = _Finder(pins)
    for path, content in pins.new.read(uncompiled):
        source, is_new = Source(content), pins.whole.moves.old_path(path) is None
        names = set(_CALLED.findall(source.text))
        wanted = set(filter(finder.is_newly_undefined, names & finder.suspects))
        # Units that instantiate one template belong together.
        if is_new and names & finder.instantiated:
            wanted |= finder.instantiated.intersection(_INSTANTIATION.findall(source.code))
        if wanted and (needed := sorted(wanted & finder.defined(source))):
            shown = listing(needed, 4)
            message = f"{path} defines {shown} for the compiled code, but is not compiled."
            yield FailedCheck("units", message, compile_fixes(pins.new.compiled, [path]), True)


class _Finder:
    def __init__(self, pins: Pins) -> None:
        self._pins, self._old, self._new = pins, pins.old.compiled, pins.new.compiled
        self._declared = functools.cache(_declarations)
        self.is_newly_undefined = functools.cache(self._is_newly_undefined)

    def defined(self, source: Source) -> set[str]:
        return {function.name for function in self._declared(source) if function.is_definition}

    @functools.cached_property
    def suspects(self) -> set[str]:
        """What a changed file newly calls or declares, and what a changed unit defined."""
        pins, old, new = self._pins, self._old.sources, self._new.sources
        nested = tuple(f"{path}/" for path in pins.new.whole.gitlinks)
        names: set[str] = set()
        for path in (path for path in pins.changed_code if not path.startswith(nested)):
            before = old.get(pins.patched.old_path(path) or "", Source(""))
            names |= set(_CALLED.findall(new[path].code)) - before.words
            names |= self.defined(before) - self.defined(new[path])
        for path in self._old.all_units:
            if pins.patched.new_path(path) not in new:
                names |= self.defined(old[path])
        return names - {"main", ""}

    @functools.cached_property
    def instantiated(self) -> set[str]:
        units = (self._new.sources[path] for path in self._new.all_units)
        return {name for unit in units for name in _INSTANTIATION.findall(unit.code)}

    def _is_newly_undefined(self, name: str) -> bool:
        return self._is_undefined(name, self._new) and not self._is_undefined(name, self._old)

    def _is_undefined(self, name: str, compiled: Compiled) -> bool:
        """Whether it is declared and used, with no definition."""
        declarations = uses = 0
        for source in compiled.live.sources.values():
            if source.mentions(name):
                if name in self.defined(source):
                    return False
                declarations += sum(function.name == name for function in self._declared(source))
                uses += len(re.findall(rf"\b{name}\b", source.code))
        return 0 < declarations < uses


def _declarations(source: Source) -> list[Declaration]:
    return list(dict.fromkeys(functions(source)))
