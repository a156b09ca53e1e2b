"""The files that units reach through `#include`, whichever way the conditions fall."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from build_tools._cxx.text import included_names
from build_tools._plan.model import Sources


@dataclass(frozen=True)
class Reach:
    files: dict[str, None] = field(default_factory=dict)
    found: dict[str, str] = field(default_factory=dict)  # name as written -> file
    missing: dict[str, str] = field(default_factory=dict)  # name as written -> who includes it


class Code:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.paths = frozenset(sources.compilable)
        self._texts: dict[str, str] = {}
        self._names: dict[str, list[str]] = {}

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = self.sources.read(path).decode(errors="replace")
        return self._texts[path]

    def reach(self, units: Iterable[str], include: Sequence[str]) -> Reach:
        reach = Reach(dict.fromkeys(units))
        queue = list(reach.files)
        asked: set[tuple[str, str]] = set()
        for path in queue:
            folder = path.rpartition("/")[0]
            if path not in self._names:
                self._names[path] = included_names(self.text(path))
            for name in self._names[path]:
                if (folder, name) in asked:
                    continue
                asked.add((folder, name))
                header = self._find(name, (folder, *include))
                if header is None:
                    reach.missing.setdefault(name, path)
                    continue
                reach.found.setdefault(name, header)
                if header not in reach.files:
                    reach.files[header] = None
                    queue.append(header)
        return reach

    def _find(self, name: str, folders: Iterable[str]) -> str | None:
        for folder in folders:
            place = posixpath.normpath(posixpath.join(folder, name))
            if place in self.paths or (place := self.sources.fork.resolve(place)) in self.paths:
                return place
        return None
