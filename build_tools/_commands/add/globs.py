"""Turns a list of files into a few globs that match exactly those files."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass

# A glob also matches the files that a later pin adds, so use one only if most matches are wanted.
_MIN_FILES_PER_GLOB = 2
_MIN_FILES_PER_EXCLUDE = 3


@dataclass(frozen=True)
class Globs:
    sources: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __add__(self, other: "Globs") -> "Globs":
        return Globs(self.sources + other.sources, self.exclude + other.exclude)

    def __len__(self) -> int:
        return len(self.sources) + len(self.exclude)


def as_globs(wanted: Collection[str], all_files: Iterable[str]) -> Globs:
    paths, globs = sorted(all_files), Globs()
    for ending in sorted({posixpath.splitext(path)[1] for path in wanted}):
        same_ending = [path for path in paths if path.endswith(ending)]
        globs += _globs_in("", same_ending, {p for p in wanted if p.endswith(ending)}, ending)
    return globs


def _globs_in(folder: str, paths: list[str], wanted: set[str], ending: str) -> Globs:
    """`folder` is empty or ends in a slash, and `paths` are the files below it."""
    if wanted.isdisjoint(paths):
        return Globs()
    direct: list[str] = []
    below: dict[str, list[str]] = {}
    for path in paths:
        name, slash, _ = path[len(folder) :].partition("/")
        (below.setdefault(f"{folder}{name}/", []) if slash else direct).append(path)
    listed = Globs(tuple(path for path in direct if path in wanted))
    split = min([listed, *_with_glob(f"{folder}*{ending}", direct, wanted)], key=len)
    for inner, inner_paths in below.items():
        split += _globs_in(inner, inner_paths, wanted, ending)
    return min([split, *_with_glob(f"{folder}**/*{ending}", paths, wanted)], key=len)


def _with_glob(glob: str, paths: list[str], wanted: set[str]) -> list[Globs]:
    others = tuple(path for path in paths if path not in wanted)
    taken = len(paths) - len(others)
    is_worthwhile = taken >= max(_MIN_FILES_PER_GLOB, _MIN_FILES_PER_EXCLUDE * len(others))
    return [Globs((glob,), others)] if is_worthwhile else []
