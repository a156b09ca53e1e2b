"""A reason to stop a bump, with the recipe lines that would remove it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.sources import Untaken, unit_lines
from build_tools._recipe.edit import toml_string
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import owner_of


@dataclass(frozen=True)
class Fix:
    key: str
    line: str
    action: Literal["add", "remove", "set"] = "add"

    def __str__(self) -> str:
        if self.action == "set":
            return f"set {self.key} = {self.line}"
        return (
            f"{'add to' if self.action == 'add' else 'remove from'} {self.key} the line {self.line}"
        )


Advice = TypeVar("Advice", Fix, Untaken)


@dataclass(frozen=True)
class FailedCheck:
    check: str
    message: str
    fixes: tuple[Fix, ...] = ()
    compiler_decides: bool = False  # if so, a build of the new pin overrules it

    def __str__(self) -> str:
        return "\n  ".join([self.message, *map(str, self.fixes)])


def item(key: str, text: str, action: Literal["add", "remove"] = "add") -> Fix:
    return Fix(key, f"{toml_string(text)},", action)


def only_fix(recipe: Recipe, path: str) -> Fix:
    owner = owner_of(recipe, path)
    return item(f"{owner.table}.only", owner.own_path(path))


def compile_fixes(compiled: Compiled, paths: Iterable[str]) -> tuple[Fix, ...]:
    fixes = []
    for line in unit_lines(compiled, paths):
        fixes += (
            [] if line.source in compiled.code.paths else [only_fix(compiled.recipe, line.source)]
        )
        fixes.append(Fix(line.key, line.line))
    return tuple(fixes)


def exclude_fixes(compiled: Compiled, path: str) -> tuple[Fix, ...]:
    groups = enumerate(zip(compiled.recipe.units, compiled.units, strict=False))
    return tuple(
        item(f"units[{index}].sources", path, "remove")
        if path in group.sources
        else item(f"units[{index}].exclude", path)
        for index, (group, paths) in groups
        if path in paths
    )


def as_on_disk(fix: Advice, numbers: Sequence[int | None]) -> Advice:
    """For a recipe that was not written. `numbers` has each group's index in that file."""
    match = re.fullmatch(r"units\[(\d+)\]\.(\w+)", fix.key)
    if not match:
        return fix
    if (number := numbers[int(match[1])]) is None:
        return replace(fix, key="[[units]]", line=f"{match[2]} = [{fix.line.rstrip(',')}]")
    return replace(fix, key=f"units[{number}].{match[2]}")
