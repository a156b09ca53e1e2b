"""Merges the change in the fork's build into the recipe's `[source]`, `[wheel]` and `[library]`."""

import posixpath
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from build_tools._backends import backend_of
from build_tools._commands.add.fork_build import WHEEL_FOLDER
from build_tools._commands.bump.drift.follow import moved_files, moved_package
from build_tools._commands.bump.drift.generated import moved_command
from build_tools._commands.bump.drift.moves import Moves
from build_tools._commands.bump.fork_build.lists import merged_list, merged_value, setting_name
from build_tools._commands.bump.fork_build.record import Builds
from build_tools._plan.request import recipe_targets
from build_tools._recipe.edit import Key, RecipeEditor
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource
from build_tools._recipe.write import plain
from build_tools._sources.fetch import selection_of
from build_tools._util import listing


def select_new_files(editor: RecipeEditor, builds: Builds, moves: Moves) -> None:
    """Widens `source.only` to what the new pin's build newly reads."""
    main = RecipeSource(editor.recipe())
    selection = selection_of(main)
    if not selection.only:
        return
    known = {moves.new_path(path) for path in builds.old.code.sources}
    known.update(moved_package(package, moves) for package in builds.old.recipe.wheel.packages)
    known.update(moved_files(builds.old.recipe.files, moves))
    recipe, tree = builds.new.recipe, builds.new.tree
    words = (posixpath.normpath(f"{c.cwd}/{word}") for c in recipe.generate for word in c.run)
    scripts = filter(tree.file_set.__contains__, words)
    archives = (path for paths in recipe.link.values() for path in paths)
    read = (*recipe.wheel.packages, *recipe.files, *archives, *scripts, *builds.new.code.sources)
    elsewhere = (WHEEL_FOLDER, "@", *(f"{place}/" for place in main.inner_places))
    wanted = [path for path in read if path not in known and not path.startswith(elsewhere)]
    folders = [f for settings in (recipe.library, *recipe.units) for f in settings.include]
    added: dict[str, None] = {}
    for path in (p for p in wanted if not selection.takes(p) and p not in tree.edits):
        # A new dependency is taken whole, so that its next version needs no edit.
        new = (f for f in folders if path.startswith(f"{f}/") and not selection.enters(f))
        added[max(new, key=len, default=path)] = None
    editor.extend(("source", "only"), list(added))


def merge_commands(editor: RecipeEditor, builds: Builds, moves: Moves, notes: list[str]) -> None:
    """Comes before the other merges, which need the generated files."""
    before = tuple(moved_command(command, moves) for command in builds.old.recipe.generate)
    mine, after = editor.recipe().generate, builds.new.recipe.generate
    if after in (before, mine):
        return
    if mine != before:
        commands = listing([f"`{shlex.join(command.run)}`" for command in after]) or "no script"
        notes.append(f"the fork's build now runs {commands}, but [[generate]] is yours")
        return
    for index in reversed(range(len(mine))):
        editor.remove(("generate", index))
    for command in after:
        editor.add_group(plain(command), "generate")


def merge_settings(editor: RecipeEditor, builds: Builds, moves: Moves, notes: list[str]) -> None:
    """All but the settings that a group of units can also have."""
    own, old, new = editor.recipe(), builds.old.recipe, builds.new.recipe

    def values(table: str, key: str) -> list[Any]:
        return [getattr(getattr(recipe, table), key) for recipe in (old, own, new)]

    def merge(table: str, key: str, name: Callable[[str], str] = str, base: Any = None) -> None:
        before, mine, after = values(table, key)
        merged, conflicts = merged_list(base or before, mine, after, name)
        editor.update_items((table, key), mine, merged)
        notes.extend(f"{table}.{key} {conflict}" for conflict in conflicts)

    if (backend := merged_value(*values("library", "backend"))) != own.library.backend:
        editor.set(("library", "backend"), backend)
    if merged_value(*values("library", "device_code")) != own.library.device_code:
        # Archs and this key exclude each other, so `archs` goes first and comes back last.
        if own.library.device_code:
            editor.update_items(("library", "archs"), own.library.archs, ())
            editor.set(("library", "device_code"), False)
        else:
            editor.remove(("library", "device_code"))
        own = editor.recipe()
    ending = merged_value(*values("library", "load_by_path"))
    if ending and ending != own.library.load_by_path:
        editor.set(("library", "load_by_path"), ending)
    before, mine, after = values("library", "std")
    if before != after and (std := after if mine == before else max(mine, after)) != mine:
        editor.set(("library", "std"), std)
    if (
        own.library.abi == "stable"
        and (torch := merged_value(*values("wheel", "torch"))) != own.wheel.torch
    ):
        editor.set(("wheel", "torch"), torch)
    editor.update_items(("library", "archs"), own.library.archs, _archs(old, own, new, notes))
    merge("library", "libraries")
    merge("toolchain", "packages", setting_name)
    merge("wheel", "dependencies", setting_name)
    merge("wheel", "packages", base=[moved_package(path, moves) for path in old.wheel.packages])
    _merge_table(editor, ("wheel", "package_dirs"), *values("wheel", "package_dirs"))
    _merge_table(editor, ("files",), moved_files(old.files, moves), own.files, new.files)
    for module in {**own.link, **new.link}:
        base = [moves.place(path) or path for path in old.link.get(module, ())]
        linked = own.link.get(module, ())
        if module in own.modules:
            merged, _ = merged_list(base, linked, new.link.get(module, ()))
            editor.update_items(("link", module), linked, merged)


def _merge_table(editor: RecipeEditor, key: Key, *tables: Mapping[str, str]) -> None:
    before, mine, after = tables
    for name in {**before, **after}:
        if value := merged_value(before.get(name), mine.get(name), after.get(name)):
            editor.set((*key, name), value)
        elif name in mine:
            editor.remove((*key, name))


def _archs(old: Recipe, own: Recipe, new: Recipe, notes: list[str]) -> Sequence[str]:
    before, after = old.library.archs, new.library.archs
    spelled = {
        ",".join(target.name for target in recipe_targets(own, [text], "library.archs")): text
        for text in own.library.archs
    }
    mine = [name for names in spelled for name in names.split(",")]
    is_now_cpu = own.library.backend == old.library.backend != new.library.backend == "cpu"
    if is_now_cpu or not own.library.device_code:
        return ()
    if before == after:
        return own.library.archs
    merged, _ = merged_list(before, mine, after)
    if mine and (set(mine).isdisjoint(before) or not merged):
        notes.append(f"the fork's archs are now {listing(after, 20)}; library.archs keeps yours")
        return own.library.archs
    targets = backend_of(new).targets.merged(recipe_targets(new, merged, "library.archs"))
    return [spelled.get(target.name, target.name) for target in targets]
