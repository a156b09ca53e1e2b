"""Writes a list of files as few globs that match exactly those files."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass

# A glob takes in what a later pin adds, so it may not stand for a lone file or for a minority.
_FEWEST_FOR_A_GLOB = 2
_FILES_FOR_EACH_EXCLUDE = 3


@dataclass(frozen=True)
class Folded:
    sources: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __add__(self, other: "Folded") -> "Folded":
        return Folded(self.sources + other.sources, self.exclude + other.exclude)

    def __len__(self) -> int:
        return len(self.sources) + len(self.exclude)


def fold(wanted: Collection[str], every: Iterable[str]) -> Folded:
    """`every` has all the files of the tree."""
    paths, folded = sorted(every), Folded()
    for ending in sorted({posixpath.splitext(path)[1] for path in wanted}):
        alike = [path for path in paths if path.endswith(ending)]
        folded += _fold("", alike, {path for path in wanted if path.endswith(ending)}, ending)
    return folded


def _fold(folder: str, paths: list[str], wanted: set[str], ending: str) -> Folded:
    """`folder` is empty or ends in a slash, and `paths` lie below it."""
    if wanted.isdisjoint(paths):
        return Folded()
    direct: list[str] = []
    below: dict[str, list[str]] = {}
    for path in paths:
        name, slash, _ = path[len(folder) :].partition("/")
        (below.setdefault(f"{folder}{name}/", []) if slash else direct).append(path)
    listed = Folded(tuple(path for path in direct if path in wanted))
    split = min([listed, *_with_glob(f"{folder}*{ending}", direct, wanted)], key=len)
    for inner, its_paths in below.items():
        split += _fold(inner, its_paths, wanted, ending)
    return min([split, *_with_glob(f"{folder}**/*{ending}", paths, wanted)], key=len)


def _with_glob(glob: str, paths: list[str], wanted: set[str]) -> list[Folded]:
    others = tuple(path for path in paths if path not in wanted)
    taken = len(paths) - len(others)
    is_fair = taken >= max(_FEWEST_FOR_A_GLOB, _FILES_FOR_EACH_EXCLUDE * len(others))
    return [Folded((glob,), others)] if is_fair else []
