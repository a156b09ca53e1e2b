"""Finds the few `[files]` entries that give the copies which a fork's build put in its wheel."""

import functools
import posixpath
from collections.abc import Iterable, Iterator, Mapping

from build_tools._plan.contents import is_binary, mapped_files
from build_tools._sources.tree import Tree
from build_tools._util.files import sha256
from build_tools._util.globs import PathIndex, literal_prefix

# A shorter file under another name may equal one of the fork's by chance.
_SHORTEST_RENAMED = 64
_MOST_ORIGINS = 8


def find_copies(
    wanted: Iterable[str], in_wheel: Mapping[str, bytes], tree: Tree
) -> tuple[dict[str, str], set[str]]:
    """The entries, and the wheel's files that they give. None gives a file that the wheel lacks."""
    waiting = set(wanted)
    if not waiting:
        return {}, set()
    digests = {name: sha256(content) for name, content in in_wheel.items()}
    origins: dict[str, list[str]] = {}
    for path in tree.files:
        origins.setdefault(tree.digest(path), []).append(path)
    index = PathIndex(tree.readable)

    @functools.cache
    def gives(entry: tuple[str, str]) -> frozenset[str]:
        names = set()
        for name, path in mapped_files(tree, index, *entry):
            if not is_binary(path) and digests.get(name) != tree.digest(tree.resolve(path)):
                return frozenset()
            names.add(name)
        return frozenset(names)

    entries: dict[str, str] = {}
    copied: set[str] = set()
    for name in sorted(waiting):
        if name in copied:
            continue
        same = sorted(origins.get(digests[name], ()), key=lambda path: -_shared_parts(path, name))
        size = len(in_wheel[name])
        choices = (
            entry
            for path in same[:_MOST_ORIGINS]
            if size >= _SHORTEST_RENAMED or _shared_parts(path, name)
            for entry in _entries_for(path, name)
            if entry[0] not in entries and name in gives(entry)
        )
        best = max(choices, key=lambda entry: len(gives(entry) & waiting - copied), default=None)
        if best and (size or len(gives(best)) > 1):
            entries[best[0]] = best[1]
            copied |= gives(best)
    return entries, copied


def _shared_parts(first: str, second: str) -> int:
    """How many of their last names are equal."""
    return len(posixpath.commonprefix([first.split("/")[::-1], second.split("/")[::-1]]))


def _entries_for(path: str, name: str) -> Iterator[tuple[str, str]]:
    """The first of equally good ones is taken. A folder also ships what a later pin adds to it."""
    folders = [
        ("/".join(path.split("/")[:-up]), "/".join(name.split("/")[:-up]) or ".")
        for up in range(1, _shared_parts(path, name) + 1)
    ]
    folders = [pair for pair in folders if pair[0] and literal_prefix(pair[0]) == pair[0]]
    yield from folders
    yield path, name
    if ending := posixpath.splitext(path)[1]:
        yield from ((f"{source}/*{ending}", place) for source, place in folders[:1])
        yield from ((f"{source}/**/*{ending}", place) for source, place in folders)
