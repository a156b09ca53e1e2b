"""Finds which source file defines a function, by reading rather than compiling.

A unit that was left out often cannot be compiled at all, so its text is all there is to go on.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from build_tools._cxx.text import included_names
from build_tools._plan.model import Sources

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_BODY_FOLLOWS = re.compile(r"(?:\s|const\b|noexcept\b|&)*(?:->[^;{]*)?(?:\{|:\s*\w+\s*[({])")
_INSTANTIATION = re.compile(r"(?<!extern )\btemplate\s+[^<\s]")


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
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._paths = frozenset(sources.compilable)
        self._files: dict[str, tuple[str, list[str]]] = {}
        self._closures: dict[str, list[str]] = {}

    def likelihood(self, function: Function, unit: str, include: Sequence[str]) -> tuple[int, int]:
        """(0, 0) if `unit` does not define it; otherwise the higher, the likelier."""
        *scopes, name = function.scopes
        texts = [self._read(path)[0] for path in self._closure(unit, include)]
        defining = [index for index, text in enumerate(texts) if _defines(text, name)]
        if not defining or not all(_mentions([texts[0], texts[defining[0]]], s) for s in scopes):
            return 0, 0
        # Template arguments tell one file of instantiations from its siblings.
        words = set(re.findall(r"\w+", function.name))
        return 2 if defining[0] == 0 else 1, sum(_mentions(texts[:1], word) for word in words)

    def _read(self, path: str) -> tuple[str, list[str]]:
        if path not in self._files:
            text = self._sources.read(path).decode(errors="replace")
            code = _COMMENT_OR_STRING.sub(" ", re.sub(r"\\\r?\n", " ", text))
            self._files[path] = code, included_names(text)
        return self._files[path]

    def _closure(self, unit: str, include: Sequence[str]) -> list[str]:
        """The unit, then every file of the source that it includes."""
        if unit not in self._closures:
            found, seen = [unit], {unit}
            for path in found:
                for name in self._read(path)[1]:
                    places = (posixpath.join(f, name) for f in (posixpath.dirname(path), *include))
                    header = next(
                        (p for p in map(posixpath.normpath, places) if p in self._paths), None
                    )
                    if header and header not in seen:
                        seen.add(header)
                        found.append(header)
            self._closures[unit] = found
        return self._closures[unit]


def _mentions(texts: Iterable[str], word: str) -> bool:
    return any(re.search(rf"\b{re.escape(word)}\b", text) for text in texts)


def _defines(code: str, name: str) -> bool:
    if name not in code:
        return False
    for match in re.finditer(rf"\b{re.escape(name)}\b\s*", code):
        parameters = _past_brackets(code, match.end(), "<", ">")
        end = _past_brackets(code, parameters, "(", ")")
        if end == parameters:
            continue
        statement = max(code.rfind(mark, 0, match.start()) for mark in ";{}") + 1
        lead = code[statement : match.start()]
        if _INSTANTIATION.search(lead) and not re.search(r"(\.|->|::)\s*template\b", lead):
            return True
        if _BODY_FOLLOWS.match(code, end) and "?" not in lead:
            return True
    return False


def _past_brackets(code: str, start: int, opening: str, closing: str) -> int:
    """The position after the bracketed text at `start`, or `start` if there is none."""
    depth = 0
    for position in range(start, len(code)):
        depth += (code[position] == opening) - (code[position] == closing)
        if code[position] == ";" or (depth <= 0 and position == start):
            break
        if depth == 0:
            rest = code[position + 1 : position + 200]
            return position + 1 + len(rest) - len(rest.lstrip())
    return start
