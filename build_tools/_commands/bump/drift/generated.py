"""Keeps `[[generate]]` running the same scripts, and pairs the files that they write."""

import posixpath
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from build_tools._commands.bump.drift.moves import Moves
from build_tools._recipe.edit import RecipeEditor
from build_tools._recipe.model import GenerateSettings


def moved_command(command: GenerateSettings, moves: Moves) -> GenerateSettings:
    cwd = moves.new_folder(command.cwd) or command.cwd

    def moved(word: str) -> str:
        option, equals, value = word.rpartition("=")
        path = posixpath.normpath(posixpath.join(command.cwd, value))
        is_path = path in moves.old or "/" in value or moves.new_folder(path)
        if not value or not is_path or path.startswith(("/", "..")):
            return word
        place = moves.new_path(path) or moves.new_folder(path) or moves.place(path) or path
        if (place, cwd) == (path, command.cwd):
            return word
        start = "./" if value.startswith("./") else ""
        return option + equals + start + posixpath.relpath(place, cwd)

    program, *words = command.run
    run = (moved(program) if "/" in program else program, *map(moved, words))
    return replace(command, run=run, cwd=cwd)


def follow_commands(editor: RecipeEditor, moves: Moves) -> None:
    for index, command in enumerate(editor.recipe().generate):
        new = moved_command(command, moves)
        pairs = enumerate(zip(command.run, new.run, strict=True))
        changed = {place: [after] for place, (before, after) in pairs if before != after}
        editor.replace_items(("generate", index, "run"), changed)
        if new.cwd != command.cwd:
            editor.set(("generate", index, "cwd"), new.cwd)


def moved_outputs(old: Collection[str], new: Collection[str]) -> dict[str, str]:
    """Generated files are in no commit, so a name that only one of them has must pair them."""
    gone, added = ([p for p in one if p not in other] for one, other in ((old, new), (new, old)))
    names = Counter(map(posixpath.basename, (*gone, *added)))
    places = {posixpath.basename(path): path for path in added}
    named = ((path, posixpath.basename(path)) for path in gone)
    return {path: places[name] for path, name in named if names[name] == 2 and name in places}
