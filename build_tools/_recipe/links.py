"""Finds the writes to a recipe's files that a symbolic link would pass on to something else."""

from collections.abc import Collection, Iterator
from pathlib import Path


def link_problems(folder: Path, paths: Collection[Path]) -> Iterator[str]:
    """`folder` is the recipe's. A patch or lock that is itself a link is simply replaced."""
    workspace = folder.parent.parent
    patches = workspace / "patches"
    own = patches / folder.name
    above = {parent for path in paths for parent in path.parents if parent.is_relative_to(own)}
    for path in sorted(above | {folder / "kernel.toml"}.intersection(paths)):
        if path.is_symlink():
            yield (
                f"{path.relative_to(workspace)} is a link to {path.readlink()}, which may be "
                "shared and would have to change. Replace the link with a copy."
            )
    written = {path.resolve() for path in paths if not path.is_symlink()}
    others = [] if own.is_symlink() else [path for path in patches.glob("*/") if path != own]
    for link in sorted(path for other in others if other.is_dir() for path in other.iterdir()):
        if link.resolve() in written:
            yield (
                f"{link.relative_to(workspace)} leads to a patch of {folder.name} that would "
                "have to change. Replace that link with a copy."
            )
