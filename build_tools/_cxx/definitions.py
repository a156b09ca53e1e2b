"""Finds which source file defines a function, by reading rather than compiling.

A unit that was left out often cannot be compiled at all, so only its text can tell.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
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
        self._nearness = functools.cache(self._nearness_of)

    def best_unit(self, function: Function, units: Mapping[str, Sequence[str]]) -> str | None:
        """The one that most likely defines it. `units` has their include folders.

        In a tie the earlier unit wins. A fork may have thousands of units with thousands of headers
        each, so includes are followed only for a unit that could still beat the best so far.
        """
        scopes, words = tuple(function.scopes), set(re.findall(r"\w+", function.name))
        limits = {}
        for place, unit in enumerate(units):
            own = self._code.source(unit)
            # Template arguments tell one file of instantiations from the others.
            limits[unit] = 1 + own.mentions(scopes[-1]), sum(map(own.mentions, words)), -place
        best, best_score = None, (0, 0, 0)
        for unit in sorted(limits, key=limits.__getitem__, reverse=True):
            if limits[unit] < best_score:
                break
            score = (self._nearness(scopes, unit, tuple(units[unit])), *limits[unit][1:])
            if score[0] and score > best_score:
                best, best_score = unit, score
        return best

    def _nearness_of(self, scopes: tuple[str, ...], unit: str, include: tuple[str, ...]) -> int:
        """2 if the unit itself defines the function, 1 if a header of it does, and else 0."""
        own, name = self._code.source(unit), scopes[-1]
        sources = list(map(self._code.source, self._reach((unit,), include).files))
        for source in (source for source in sources if source.mentions(name)):
            in_scope = (
                any(
                    own.mentions(word) or source.mentions(word)
                    for word in _spellings(scope, sources)
                )
                for scope in scopes[:-1]
            )
            if all(in_scope) and name in self._defined(source):
                return 2 if source is own else 1
        return 0


def _spellings(scope: str, sources: Sequence[Source]) -> Iterator[str]:
    """Itself, and then each macro that stands for it."""
    yield scope
    for source in (source for source in sources if source.mentions(scope)):
        for directive in source.directives:
            macro, *body = re.findall(r"\w+", directive.argument) or [""]
            if directive.keyword == "define" and scope in body:
                yield macro


def _defined_names(source: Source) -> set[str]:
    return {f.name for f in functions(source, macro_bodies=True) if f.is_definition}
