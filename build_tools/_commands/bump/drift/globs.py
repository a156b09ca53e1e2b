"""Rewrites a list of globs so that it takes the same files after they have moved."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from build_tools._commands.bump.drift.moves import Moves
from build_tools._plan.units import in_same_source
from build_tools._util import log
from build_tools._util.globs import PathIndex, literal_prefix


@dataclass(frozen=True)
class Followed:
    replacements: dict[int, list[str]]  # by the glob's place in the list
    taken: set[str]  # what the list matches afterwards


class GlobFollower:
    def __init__(self, moves: Moves, prefixes: tuple[str, ...] = ()) -> None:
        self.moves, self._prefixes = moves, prefixes
        self.old = PathIndex(moves.old)
        self.new = PathIndex(moves.new)

    def follow(
        self,
        globs: Sequence[str],
        *,
        folders: bool,
        wanted: Callable[[str], bool] = lambda path: True,
    ) -> Followed:
        """With `folders`, a glob also takes everything in a folder that it matches.

        A glob that no longer matches anything is dropped. A new glob is used only where the moved
        files make up their new folder. Otherwise, they are named one by one.
        """
        before = [self._matching(self.old, glob, folders) for glob in globs]
        after = [self._matching(self.new, glob, folders) for glob in globs]
        own = {path for paths in before for path in paths}
        taken = {path for paths in after for path in paths}
        refused: set[str] = set()

        def safe_glob(index: int, path: str, destination: str) -> tuple[str, list[str]]:
            glob = globs[index]
            for new in _candidates(glob, path, destination):
                if new not in refused and PathIndex([destination]).matching(new, folders):
                    matched = self._matching(self.new, new, folders)
                    origins = list(filter(None, map(self.moves.old_path, matched)))
                    room = 0 if after[index] else _new_files_per_moved(glob, new) * len(origins)
                    if own.issuperset(origins) and len(matched) - len(origins) <= room:
                        return new, matched
                    log.debug("%s is not used, because it matches files that %s did not", new, glob)
                    refused.add(new)
            return destination, [destination]

        replacements = {}
        for index, glob in enumerate(globs):
            added = []
            for path in before[index]:
                destination = self.moves.new_path(path)
                if destination is None or destination in taken or not wanted(destination):
                    continue
                chosen, matched = safe_glob(index, path, destination)
                added.append(chosen)
                taken.update(matched)
            if added or (before[index] and not after[index]):
                replacements[index] = [glob, *added] if after[index] else added
        return Followed(replacements, taken)

    def _matching(self, paths: PathIndex, glob: str, folders: bool) -> list[str]:
        return in_same_source(self._prefixes, glob, paths.matching(glob, folders))


def _new_files_per_moved(old: str, new: str) -> int:
    """How many new files a folder may have and still be the one that moved."""
    old_name, new_name = (posixpath.basename(literal_prefix(glob)) for glob in (old, new))
    return 4 if old_name == new_name else 1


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
