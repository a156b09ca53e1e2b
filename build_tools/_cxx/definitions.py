"""Finds which source file defines a function, by reading rather than compiling.

A unit that was left out often cannot be compiled at all, so only its text can tell.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from build_tools._cxx.declarations import functions
from build_tools._cxx.includes import Code, Files
from build_tools._cxx.source import Source


@dataclass(frozen=True)
class Function:
    symbol: str
    name: str  # demangled, with template arguments but no parameters

    @property
    def scopes(self) -> list[str]:
        """The enclosing namespaces and classes, then the function's own name."""
        name, count = re.sub(r"\[abi:\w+\]", "", self.name), 1
        while count:
            name, count = re.subn(r"<[^<>]*>", "", name)
        return name.split("::")


class DefinitionFinder:
    def __init__(self, files: Files) -> None:
        self._code = Code(files)
        self._reach = functools.cache(self._code.reach)
        self._defined = functools.cache(_defined_names)

    def likelihood(self, function: Function, unit: str, include: Sequence[str]) -> tuple[int, int]:
        """(0, 0) if `unit` does not define the function. A higher result is more likely."""
        *scopes, name = function.scopes
        own = self._code.source(unit)
        for source in map(self._code.source, self._reach((unit,), tuple(include)).files):
            in_scope = (own.mentions(scope) or source.mentions(scope) for scope in scopes)
            if source.mentions(name) and all(in_scope) and name in self._defined(source):
                # Template arguments tell one file of instantiations from the others.
                words = set(re.findall(r"\w+", function.name))
                return 2 if source is own else 1, sum(map(own.mentions, words))
        return 0, 0


def _defined_names(source: Source) -> set[str]:
    return {f.name for f in functions(source, macro_bodies=True) if f.is_definition}
