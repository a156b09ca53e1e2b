"""Which file of the old pin became which file of the new one."""

import functools
import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from posixpath import basename, dirname, normpath, splitext

from build_tools._cxx.source import HEADER_ENDINGS, Source
from build_tools._plan.units import is_unit
from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Selection
from build_tools._util import log
from build_tools._util.own_repository import OwnRepository

# git compares at most the square of this many pairs of files by content.
_RENAME_LIMIT = 5000

Pairs = Mapping[str, str]


@dataclass(frozen=True)
class Moves:
    old: Collection[str]
    new: Collection[str]
    moved: Pairs

    def new_path(self, path: str) -> str | None:
        """Where an old file is now, if anywhere."""
        destination = self.moved.get(path, path)
        return destination if destination in self.new else None

    def old_path(self, path: str) -> str | None:
        source = self._old_paths.get(path, path)
        return source if source in self.old else None

    def new_folder(self, folder: str) -> str | None:
        """The same folder if it still has files. Otherwise, the one that most of them went to."""
        if folder in self._new_folders:
            return folder
        votes = self._votes.get(folder)
        return votes.most_common(1)[0][0] if votes else None

    def place(self, path: str) -> str | None:
        """Like `new_path`, but a file that the old pin lacks moves with its folder."""
        if path in self.old:
            return self.new_path(path)
        for folder in () if path in self.new else _folders_above(path):
            if destination := self.new_folder(folder):
                return normpath(destination + path[len(folder) :])
        return path

    @functools.cached_property
    def _old_paths(self) -> Pairs:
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
    link, name = new.gitlinks[path], basename(path)
    gone = {p: other for p, other in old.gitlinks.items() if p not in new.gitlinks}
    likeness = {
        p: (other.url == link.url != "", other.commit == link.commit, basename(p) == name)
        for p, other in gone.items()
    }
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and any(likeness[best]) else None


def find_moves(old: Snapshot, new: Snapshot, selection: Selection, blobs: OwnRepository) -> Moves:
    """Looks only at files that `selection` takes or excludes by name. They may move anywhere."""
    wanted = Selection(selection.only, ())
    removed = {p: blob for p, blob in old.files.items() if p not in new.files and wanted.takes(p)}
    kinds = set(map(_kind, removed))
    added = {p: blob for p, blob in new.files.items() if p not in old.files and _kind(p) in kinds}
    moved = _pair(removed, added, blobs) if removed and added else {}
    for path in new.gitlinks:
        if (origin := gitlink_origin(path, old, new)) and origin != path:
            moved[origin] = path
    return Moves({*old.files, *old.gitlinks}, {*new.files, *new.gitlinks}, moved)


def _kind(path: str) -> str:
    """A file can only become another of its kind."""
    return "code" if is_code(path) else splitext(path)[1]


def _pair(removed: Pairs, added: Pairs, blobs: OwnRepository) -> dict[str, str]:
    """git pairs files by content alone, which misses rewrites and confuses copies.

    So its pairs are used to find the folders that moved, and files first follow their folder.
    """
    similar = dict(_unique_pairs(removed, added, lambda side, path: side[path] + _kind(path)))
    exact = {*similar, *similar.values()}  # found without git, which is slow to import them
    left, arrived = ({p: b for p, b in side.items() if p not in exact} for side in (removed, added))
    similar |= _similar(left, arrived, blobs) if left and arrived else {}
    unpaired = {path: blob for path, blob in removed.items() if path not in similar}
    same_named = _folder_votes(_unique_pairs(unpaired, added, lambda _, path: basename(path)))
    votes = _folder_votes(similar.items())
    for folder, counts in same_named.items():
        trusted = {to: count for to, count in counts.items() if count > 1 or to in votes[folder]}
        votes[folder].update(trusted)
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
    for path in sorted(filter(is_code, free)):
        by_stem[splitext(path)[0]].append(path)
    for path in sorted(filter(is_code, removed.keys() - moved.keys())):
        stems = (splitext(place)[0] for place in (*_by_folder(path, votes), path))
        take(path, (candidate for stem in stems for candidate in by_stem[stem]))
    return dict(sorted(moved.items()))


def _similar(removed: Pairs, added: Pairs, blobs: OwnRepository) -> dict[str, str]:
    options = ("-r", "-z", "--name-status", "--diff-filter=R", "-M", f"-l{_RENAME_LIMIT}")
    commits = blobs.commit(removed), blobs.commit(added)
    fields = blobs.git("diff-tree", *options, *commits).split("\0")
    found = zip(fields[1::3], fields[2::3], strict=True)
    pairs = {old: new for old, new in found if _kind(old) == _kind(new)}
    # A long licence header alone makes two short files alike.
    renamed = [
        (old, new)
        for old, new in pairs.items()
        if is_code(old) and splitext(basename(old))[0] != splitext(basename(new))[0]
    ]
    contents = blobs.blobs(blob for old, new in renamed for blob in (removed[old], added[new]))
    for old, _ in renamed:
        before, after = _code_lines(next(contents)), _code_lines(next(contents))
        if len(before & after) * 2 < min(len(before), len(after)):
            log.debug("%s did not move to %s, because only comments match", old, pairs[old])
            del pairs[old]
    return pairs


def _code_lines(content: bytes) -> set[str]:
    lines = Source(content).code.splitlines()
    return {line.strip() for line in lines} - {"", "{", "}", "};", "#pragma once"}


def _unique_pairs(
    removed: Pairs, added: Pairs, key: Callable[[Pairs, str], str]
) -> Iterator[tuple[str, str]]:
    """Pairs of files with the same key, if no other removed or added file has that key."""
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((removed, added)):
        for path in sorted(files):
            sides[key(files, path)][side].append(path)
    return ((old[0], new[0]) for old, new in sides.values() if len(old) == len(new) == 1)


def _folder_votes(pairs: Iterable[tuple[str, str]]) -> dict[str, Counter[str]]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for old, new in pairs:
        source, destination = dirname(old), dirname(new)
        while source and source != destination:
            votes[source][destination or "."] += 1
            if basename(source) != basename(destination):
                break
            source, destination = dirname(source), dirname(destination)
    return votes


def _by_folder(path: str, votes: Mapping[str, Counter[str]]) -> list[str]:
    """Where the file would be if it moved with a folder above it. The most likely comes first."""
    scores: Counter[str] = Counter()
    for folder in _folders_above(path):
        for destination, count in votes[folder].most_common(3) if folder in votes else ():
            scores[(destination + path[len(folder) :]).removeprefix("./")] += count
    return [place for place, _ in scores.most_common()]


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    """How many leading parts two paths have in common."""
    return len(list(itertools.takewhile(bool, map(operator.eq, first, second))))


def is_code(path: str) -> bool:
    return is_unit(path) or path.endswith(HEADER_ENDINGS)
