"""Which file of the old pin became which file of the new one."""

import functools
import itertools
import operator
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from build_tools._cxx.source import HEADER_ENDINGS, Source
from build_tools._plan.units import is_unit
from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Selection
from build_tools._util.own_repository import OwnRepository

# git compares at most the square of this many pairs of files by content.
_RENAME_LIMIT = 5000

Pairs = Mapping[str, str]


@dataclass(frozen=True)
class Moves:
    old: Collection[str]
    new: Collection[str]
    moved: Pairs

    def fate(self, path: str) -> str | None:
        """Where an old file is now, if anywhere."""
        destination = self.moved.get(path, path)
        return destination if destination in self.new else None

    def origin(self, path: str) -> str | None:
        source = self._origins.get(path, path)
        return source if source in self.old else None

    def folder_fate(self, folder: str) -> str | None:
        """A folder stays while it has files. Otherwise it is where most of them went."""
        if folder in self._new_folders:
            return folder
        votes = self._votes.get(folder)
        return votes.most_common(1)[0][0] if votes else None

    def place(self, path: str) -> str | None:
        """Like `fate`, but a file that the old pin lacks goes with its folder."""
        if path in self.old:
            return self.fate(path)
        for folder in () if path in self.new else _folders_above(path):
            if destination := self.folder_fate(folder):
                return posixpath.normpath(destination + path[len(folder) :])
        return path

    @functools.cached_property
    def _origins(self) -> Pairs:
        return {new: old for old, new in self.moved.items()}

    @functools.cached_property
    def _votes(self) -> Mapping[str, Counter[str]]:
        return _folder_votes(self.moved.items())

    @functools.cached_property
    def _new_folders(self) -> set[str]:
        parents = {path[: path.rfind("/") + 1] for path in self.new}
        return {".", *(folder for parent in parents for folder in _folders_above(parent))}


def gitlink_origin(path: str, old: Snapshot, new: Snapshot) -> str | None:
    """The old pin's path for the nested submodule that the new pin has at `path`."""
    if path in old.gitlinks:
        return path
    link = new.gitlinks[path]
    gone = {p: other for p, other in old.gitlinks.items() if p not in new.gitlinks}
    likeness = {
        p: (other.url == link.url != "", other.commit == link.commit, _name(p) == _name(path))
        for p, other in gone.items()
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and any(likeness[best]) else None


def find_moves(old: Snapshot, new: Snapshot, selection: Selection, blobs: OwnRepository) -> Moves:
    """Of the files that `selection` takes or excludes by name; they may go anywhere."""
    wanted = Selection(selection.only, ())
    removed = {p: blob for p, blob in old.files.items() if p not in new.files and wanted.takes(p)}
    added = {path: blob for path, blob in new.files.items() if path not in old.files}
    links = {
        origin: p for p in new.gitlinks if (origin := gitlink_origin(p, old, new)) not in (None, p)
    }
    moved = _pair(removed, added, blobs) if removed and added else {}
    moved |= {origin: path for origin, path in links.items() if origin}
    return Moves({*old.files, *old.gitlinks}, {*new.files, *new.gitlinks}, moved)


def _pair(removed: Pairs, added: Pairs, blobs: OwnRepository) -> dict[str, str]:
    """git pairs files by content alone, which misses rewrites and confuses copies.

    So the folders that its pairs show to have moved have the first word.
    """
    similar = _similar(removed, added, blobs)
    namesakes = _folder_votes(_namesakes(removed.keys() - similar.keys(), added))
    votes = _folder_votes(similar.items())
    for folder, counts in namesakes.items():
        votes[folder] += Counter(
            {to: n for to, n in counts.items() if n > 1 or to in votes[folder]}
        )
    moved: dict[str, str] = {}
    free = set(added)

    def take(path: str, candidates: Iterable[str]) -> None:
        destination = next((c for c in candidates if c in free), None)
        if destination and path not in moved:
            moved[path] = destination
            free.remove(destination)

    for path, blob in removed.items():
        copied = added.get(similar.get(path, "")) == blob
        take(path, (c for c in _by_folder(path, votes) if not copied or added.get(c) == blob))
    for path, destination in similar.items():
        take(path, [destination])
    by_stem = defaultdict(list)
    for path in sorted(filter(_is_code, free)):
        by_stem[_stem(path)].append(path)
    for path in sorted(filter(_is_code, removed.keys() - moved.keys())):
        take(path, (c for place in (*_by_folder(path, votes), path) for c in by_stem[_stem(place)]))
    return dict(sorted(moved.items()))


def _similar(removed: Pairs, added: Pairs, blobs: OwnRepository) -> dict[str, str]:
    options = ("-r", "-z", "--name-status", "--diff-filter=R", "-M", f"-l{_RENAME_LIMIT}")
    fields = blobs.git("diff-tree", *options, blobs.commit(removed), blobs.commit(added)).split(
        "\0"
    )
    pairs = {
        old: new
        for old, new in zip(fields[1::3], fields[2::3], strict=True)
        if _ending(old) == _ending(new) or (_is_code(old) and _is_code(new))
    }
    # A long licence header alone makes two short files alike.
    renamed = [
        (old, new)
        for old, new in pairs.items()
        if _is_code(old) and _stem(_name(old)) != _stem(_name(new))
    ]
    contents = blobs.blobs(blob for old, new in renamed for blob in (removed[old], added[new]))
    for old, _ in renamed:
        before, after = _code_lines(next(contents)), _code_lines(next(contents))
        if len(before & after) * 2 < min(len(before), len(after)):
            del pairs[old]
    return pairs


def _code_lines(content: bytes) -> set[str]:
    lines = Source(content).code.splitlines()
    return {line.strip() for line in lines} - {"", "{", "}", "};", "#pragma once"}


def _namesakes(removed: Iterable[str], added: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs whose file name is on each side once."""
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((sorted(removed), added)):
        for path in paths:
            sides[_name(path)][side].append(path)
    return ((old[0], new[0]) for old, new in sides.values() if len(old) == len(new) == 1)


def _folder_votes(pairs: Iterable[tuple[str, str]]) -> dict[str, Counter[str]]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for old, new in pairs:
        source, destination = old.rpartition("/")[0], new.rpartition("/")[0]
        while source and source != destination:
            votes[source][destination or "."] += 1
            if _name(source) != _name(destination):
                break
            source, destination = source.rpartition("/")[0], destination.rpartition("/")[0]
    return votes


def _by_folder(path: str, votes: Mapping[str, Counter[str]]) -> list[str]:
    """Where the file would be if it went with a folder above it, likeliest first."""
    scores: Counter[str] = Counter()
    for folder in _folders_above(path):
        for destination, count in votes[folder].most_common(3) if folder in votes else ():
            scores[(destination + path[len(folder) :]).removeprefix("./")] += count
    return [place for place, _ in scores.most_common()]


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]


def _ending(path: str) -> str:
    return posixpath.splitext(path)[1]


def _is_code(path: str) -> bool:
    return is_unit(path) or path.endswith(HEADER_ENDINGS)


def shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    """How many leading parts two paths have in common."""
    return len(list(itertools.takewhile(bool, map(operator.eq, first, second))))
