"""Rewrites a list of globs so that it takes the same files after they have moved."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from build_tools._commands.bump.drift.moves import Moves
from build_tools._util.globs import PathIndex, literal_prefix


@dataclass(frozen=True)
class Followed:
    replacements: dict[int, list[str]]  # by the glob's place in the list
    taken: set[str]  # what the list matches afterwards


class GlobFollower:
    def __init__(self, moves: Moves) -> None:
        self.moves = moves
        self.old = PathIndex(moves.old)
        self.new = PathIndex(moves.new)

    def follow(
        self,
        globs: Sequence[str],
        *,
        folders: bool,
        wanted: Callable[[str], bool] = lambda path: True,
    ) -> Followed:
        """With `folders`, a glob also takes all below what it matches.

        A glob that is left with nothing is dropped. A new one never takes a file that the old
        list passed over; where it would, the moved files are named one by one.
        """
        before = [self.old.matching(glob, folders) for glob in globs]
        after = [self.new.matching(glob, folders) for glob in globs]
        own = {path for paths in before for path in paths}
        taken = {path for paths in after for path in paths}
        refused: set[str] = set()
        replacements = {}
        for index, glob in enumerate(globs):
            added = []
            for path in before[index]:
                destination = self.moves.fate(path)
                if destination is None or destination in taken or not wanted(destination):
                    continue
                candidates = _candidates(glob, path, destination)
                chosen, matched = self._first_safe(candidates, destination, own, refused, folders)
                added.append(chosen)
                taken.update(matched)
            if added or (before[index] and not after[index]):
                replacements[index] = [glob] * bool(after[index]) + added
        return Followed(replacements, taken)

    def _first_safe(
        self,
        candidates: Iterable[str],
        destination: str,
        own: set[str],
        refused: set[str],
        folders: bool,
    ) -> tuple[str, list[str]]:
        for glob in candidates:
            if glob not in refused and PathIndex([destination]).matching(glob, folders):
                matched = self.new.matching(glob, folders)
                origins = filter(None, map(self.moves.origin, matched))
                if all(origin in own for origin in origins):
                    return glob, matched
                refused.add(glob)
        return destination, [destination]


def _candidates(glob: str, old: str, new: str) -> Iterator[str]:
    prefix = literal_prefix(glob)
    if prefix == old:
        return
    rest = glob[len(prefix) :].lstrip("/")
    old_ending, new_ending = (posixpath.splitext(path)[1] for path in (old, new))
    if old_ending and rest.endswith(old_ending):
        rest = rest.removesuffix(old_ending) + new_ending
    depth = old[len(prefix) :].lstrip("/").count("/") + 1
    folder = new.split("/")[:-depth]
    if folder or rest:
        yield posixpath.join(*folder, rest).rstrip("/")
    if rest:
        yield posixpath.join(posixpath.dirname(new), posixpath.basename(rest))
