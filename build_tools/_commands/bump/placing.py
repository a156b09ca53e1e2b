"""Moves between a source's own paths, in which it is compared, and those of the whole tree."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from build_tools._commands.bump.drift.moves import Moves
from build_tools._commands.bump.drift.pins import WholeForks
from build_tools._recipe.sources import RecipeSource, sources_of
from build_tools._sources.snapshot import Snapshot
from build_tools._sources.tree import Tree


def in_tree(
    own: WholeForks, before: RecipeSource, after: RecipeSource, others: Mapping[str, Tree]
) -> WholeForks:
    """Without the folders that other sources fill. Those move as a whole, when their `at` does."""
    if not before.recipe.sources:
        return own
    old, new = _placed(own.old, before), _placed(own.new, after)
    old_paths, new_paths = ({*side.files, *side.gitlinks} for side in (old, new))
    pairs = ((before.in_tree(a), after.in_tree(b)) for a, b in own.moves.moved.items())
    moved = {a: b for a, b in pairs if a in old_paths and b in new_paths}
    for was in sources_of(before.recipe):
        if (now := RecipeSource(after.recipe, was.name)).place != was.place:
            carried = {was.in_tree(path): now.in_tree(path) for path in others[was.name].readable}
            old_paths.update(carried)
            new_paths.update(carried.values())
            moved |= carried
    return WholeForks(old, new, Moves(old_paths, new_paths, moved), own.blobs)


def _placed(snapshot: Snapshot, source: RecipeSource) -> Snapshot:
    filled = tuple(f"{place}/" for place in source.inner_places)

    def kept(paths: Iterable[str]) -> dict[str, str]:
        return {source.in_tree(p): p for p in paths if not f"{p}/".startswith(filled)}

    return replace(
        snapshot,
        files={place: snapshot.files[p] for place, p in kept(snapshot.files).items()},
        gitlinks={place: snapshot.gitlinks[p] for place, p in kept(snapshot.gitlinks).items()},
        unread_submodules=list(kept(snapshot.unread_submodules)),
    )


@dataclass(frozen=True)
class SeenFrom:
    """The whole tree's changes, in the paths that one source's patches use."""

    whole: WholeForks
    before: RecipeSource
    after: RecipeSource

    def place(self, path: str) -> str | None:
        found = self.whole.place(self.before.in_tree(path))
        return found and self.after.own_path(found)

    def new_folder(self, folder: str) -> str | None:
        found = self.whole.new_folder(self.before.in_tree(folder))
        return found and ("." if found == self.after.place else self.after.own_path(found))

    def changed_files(self, like: Collection[str]) -> Iterable[tuple[str, bytes, bytes]]:
        for path, old, new in self.whole.changed_files(like):
            if path.startswith(self.after.in_tree("")):
                yield self.after.own_path(path), old, new
