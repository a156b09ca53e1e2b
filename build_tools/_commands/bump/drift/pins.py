"""The fork at the old pin and at the new one, as the review and the checks compare them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from posixpath import splitext

from build_tools._commands.bump.drift.build_files import build_files
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.moves import Moves, is_code
from build_tools._commands.bump.drift.script_words import files_read_by
from build_tools._plan.units import is_unit
from build_tools._recipe.sources import MAIN, RecipeSource
from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Tree
from build_tools._util.own_repository import OwnRepository

_IMPORT_DEPTH = 3  # setup.py, what it imports, and what those import


@dataclass(frozen=True)
class WholeForks:
    """Including the files that the recipe does not select."""

    old: Snapshot
    new: Snapshot
    moves: Moves
    blobs: OwnRepository

    def place(self, path: str) -> str | None:
        return self.moves.place(path)

    def new_folder(self, folder: str) -> str | None:
        return self.moves.new_folder(folder)

    def blob_pair(self, path: str) -> tuple[str | None, str | None]:
        """The old and the new blob, by the new path."""
        return self.old.files.get(self.moves.old_path(path) or ""), self.new.files.get(path)

    def contents(self, ids: Iterable[str | None]) -> Iterator[bytes]:
        wanted = list(ids)
        read = self.blobs.blobs(filter(None, wanted))
        return (next(read) if blob else b"" for blob in wanted)

    @cached_property
    def changed(self) -> list[str]:
        """The new pin's files that are new, or have other content."""
        return [path for path in self.new.files if len(set(self.blob_pair(path))) == 2]

    def changed_files(self, like: Collection[str]) -> Iterator[tuple[str, bytes, bytes]]:
        endings, has_code = {splitext(path)[1] for path in like}, any(map(is_code, like))
        paths = [p for p in self.changed if splitext(p)[1] in endings or (has_code and is_code(p))]
        read = self.contents(blob for path in paths for blob in self.blob_pair(path))
        return ((path, next(read), next(read)) for path in paths)


@dataclass(frozen=True)
class Side:
    """The fork at one pin."""

    whole: Snapshot
    pristine: Tree
    compiled: Compiled
    blobs: OwnRepository

    @cached_property
    def scripts(self) -> dict[str, str]:
        """The text of each build file, and of the fork's files that setup.py reads."""
        paths, texts = build_files(self.whole.files, self.compiled.all_units), dict[str, str]()
        # A script may import its own package for the version, and that imports everything else.
        shipped = {f"{package}/__init__.py" for package in self.compiled.recipe.wheel.packages}
        for _ in range(_IMPORT_DEPTH):
            read = {path: data.decode(errors="replace") for path, data in self.read(paths)}
            texts |= read
            used = (
                p for path in read if path.endswith(".py") for p in files_read_by(path, read[path])
            )
            paths = sorted(self.whole.files.keys() & set(used) - texts.keys() - shipped)
        return texts

    @cached_property
    def own_units(self) -> list[str]:
        """The fork's source files, compiled or not, apart from those of its submodules."""
        nested = tuple(f"{path}/" for path in self.whole.gitlinks)
        return [path for path in self.whole.files if is_unit(path) and not path.startswith(nested)]

    def read(self, paths: Collection[str]) -> Iterator[tuple[str, bytes]]:
        contents = self.blobs.blobs(self.whole.files[path] for path in paths) if paths else ()
        return zip(paths, contents, strict=True)


@dataclass(frozen=True)
class Pins:
    old: Side
    new: Side
    whole: WholeForks
    patched: Moves  # between the two patched sources
    name: str = MAIN  # of the source whose pin moves

    @cached_property
    def source(self) -> RecipeSource:
        return RecipeSource(self.new.compiled.recipe, self.name)

    @cached_property
    def is_header_only(self) -> bool:
        """Whether it is a further source with no compiled unit. It is read like a submodule."""
        units, prefix = self.old.compiled.all_units, self.source.in_tree("")
        return bool(self.name) and not any(unit.startswith(prefix) for unit in units)

    @cached_property
    def changed_code(self) -> list[str]:
        """The compiled files that are new, newly compiled, or have other content."""
        before, old_path = self.old.compiled.sources, self.patched.old_path
        after = self.new.compiled.sources
        return [
            path for path, source in after.items() if before.get(old_path(path) or "") is not source
        ]

    @cached_property
    def changed_scripts(self) -> list[str]:
        old, new = self.old.scripts, self.new.scripts
        moved = {self.whole.moves.moved.get(path, path): text for path, text in old.items()}
        return sorted(path for path in {*moved, *new} if moved.get(path) != new.get(path))
