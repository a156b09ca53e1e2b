"""The one include resolver. It follows gcc's rules, and the tests compare it with gcc."""

import functools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Protocol, TypeVar

from build_tools._cxx.conditions import Macros
from build_tools._cxx.source import Directive, Source
from build_tools._sources.tree import Tree

_HEADER_NAME = re.compile(r'"[^"]+"|<[^>]+>')
_PATH_OPTION = re.compile(r"(?<!\S)(-I|-iquote|-isystem|-idirafter|-include)[ =]?(\S+)")
_NVCC_SPELLINGS = {"--system-include": "-isystem", "--pre-include": "-include"}


class Files(Protocol):
    @property
    def compilable(self) -> Sequence[str]: ...
    def locate(self, name: str) -> tuple[Tree, str]: ...


F = TypeVar("F", bound=Files)


class Include(NamedTuple):
    path: str  # of the including file
    line: int
    spelling: str  # with its quotes or angle brackets

    @property
    def name(self) -> str:
        return self.spelling[1:-1]


@dataclass(frozen=True)
class Reach:
    """What some units include, directly or not."""

    files: dict[str, set[Directive]] = field(default_factory=dict)  # see `Macros.live`
    found: dict[Include, str] = field(default_factory=dict)
    missing: list[Include] = field(default_factory=list)  # not in the sources, such as <vector>
    unknown: list[Include] = field(default_factory=list)  # `#include MACRO` and `__has_include`


class Code(Generic[F]):
    """The C++ files of a source tree. Each is read once."""

    def __init__(self, sources: F, known: dict[str, Source] | None = None) -> None:
        """Trees that share `known` read equal files once, and get the same `Source` for them."""
        self.paths = frozenset(sources.compilable)
        self.sources = sources
        self._known = {} if known is None else known  # by the content's hash
        self.source: Callable[[str], Source] = functools.cache(self._read)
        self._includes = functools.cache(self._possible_includes)
        self._folder = functools.cache(self._real_folder)

    def reach(
        self,
        units: Iterable[str],
        include: Sequence[str],
        flags: Sequence[str] = (),
        macros: Macros | None = None,
    ) -> Reach:
        """Without `macros`, it takes every branch that is not plainly dead, as `#if 0` is.

        Each header is read once, with the macros that are defined when it is first included.
        """
        folders, first_angled, forced = self._search_path(include, flags)
        reach, seen = Reach(), set[object]()
        # The open files, each with the place in `folders` where its `#include_next` goes on.
        stack: list[tuple[str, int | None, Iterator[tuple[Directive, bool]]]] = []

        def enter(path: str, after: int | None, is_certain: bool) -> None:
            source = self.source(path)
            key = (path, after) if "include_next" in source.code else path
            if key not in seen:
                seen.add(key)
                reach.files.setdefault(path, set())
                live = macros.live(source, is_certain) if macros else None
                stack.append((path, after, live or iter(self._includes(path))))

        for unit in units:
            enter(unit, None, True)
            stack.append((unit, 0, ((directive, True) for directive in forced)))
            while stack:
                path, after, directives = stack[-1]
                directive, is_certain = next(directives, (None, False))
                if directive is None:
                    stack.pop()
                    continue
                reach.files[path].add(directive)
                if not _names_a_file(directive):
                    continue
                spelling = _HEADER_NAME.match(directive.argument)
                if not spelling:
                    reach.unknown.append(Include(path, directive.line, directive.argument))
                    continue
                item = Include(path, directive.line, spelling[0])
                if directive.keyword == "include_next" and after is not None:
                    places = folders[after:]
                elif item.spelling.startswith("<"):
                    places = folders[first_angled:]
                else:
                    places = [(0, posixpath.dirname(path)), *folders]
                for following, folder in places:
                    if header := self._file(posixpath.join(folder, item.name)):
                        reach.found[item] = header
                        enter(header, following, is_certain)
                        break
                else:
                    reach.missing.append(item)
        return reach

    def _read(self, name: str) -> Source:
        tree, path = self.sources.locate(name)
        if (digest := tree.digest(tree.resolve(path))) not in self._known:
            self._known[digest] = Source(tree.read(path))
        return self._known[digest]

    def _possible_includes(self, path: str) -> list[tuple[Directive, bool]]:
        source = self.source(path)
        if not any(directive.keyword.startswith("if") for directive in source.directives):
            return [(directive, False) for directive in filter(_names_a_file, source.directives)]
        return [pair for pair in Macros().live(source) if _names_a_file(pair[0])]

    def _search_path(
        self, include: Sequence[str], flags: Sequence[str]
    ) -> tuple[list[tuple[int, str]], int, list[Directive]]:
        """The folders numbered from 1, how many are only for quotes, and the forced includes."""
        words = " ".join(flags)
        for spelling, option in _NVCC_SPELLINGS.items():
            words = words.replace(spelling, option)
        options = [*(("-I", folder) for folder in include), *_PATH_OPTION.findall(words)]

        def folders(*kinds: str, less: Sequence[str] = ()) -> list[str]:
            real = (self._folder(v) for kind in kinds for option, v in options if option == kind)
            return [folder for folder in dict.fromkeys(real) if folder and folder not in less]

        system = folders("-isystem", "-idirafter")
        quoted, angled = folders("-iquote", less=system), folders("-I", less=system) + system
        if quoted[-1:] == angled[:1]:
            del quoted[-1:]
        # Like `#include_next`, `-include` does not look beside the unit.
        names = (f'"{name}"' for option, name in options if option == "-include")
        forced = [Directive(0, "include_next", name, 0, 0) for name in names]
        return list(enumerate(quoted + angled, start=1)), len(quoted), forced

    def _file(self, path: str) -> str | None:
        """A linked file keeps its own name, since its includes start from the link's folder."""
        if path not in self.paths and (folder := self._folder(posixpath.dirname(path))):
            path = posixpath.normpath(f"{folder}/{posixpath.basename(path)}")
        return path if path in self.paths else None

    def _real_folder(self, path: str) -> str | None:
        """Resolved as Linux does: `a/..` needs `a` to exist, and follows it if it is a link."""
        tree, inner = self.sources.locate(path)
        real = "/" if path.startswith("/") else "."
        for part in inner.split("/"):
            if real in tree.folders:
                real = tree.resolve(posixpath.normpath(f"{real}/{part}"))
        root = path.removesuffix(inner) or "."
        return posixpath.normpath(f"{root}/{real}") if real in tree.folders else None


def _names_a_file(directive: Directive) -> bool:
    return directive.keyword in ("include", "include_next") or "__has_include" in directive.argument
