"""Reads what a recipe brings besides the fork: bindings, Python, smoke cases and fakes."""

import ast
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._plan.contents import with_linked_folders_copied
from build_tools._plan.model import Sources
from build_tools._recipe.model import Recipe, for_arch
from build_tools._sources import local
from build_tools._sources.tree import Selection, Tree
from build_tools._util import InputError
from build_tools._util.text import read_user_file, read_user_text


def with_own_files(recipe: Recipe, fork: Tree) -> Sources:
    smoke = with_linked_folders_copied(_scan(_chosen(recipe, "smoke", recipe.wheel.smoke, "smoke")))
    fakes = _chosen(recipe, "fakes", recipe.wheel.fakes, "fakes.py")
    cases = {path: smoke.read(path) for path in smoke.readable}
    cases |= {path: _python(smoke.root / path) for path in cases if path.endswith(".py")}
    return Sources(
        fork,
        _scan(recipe.folder / "binding"),
        with_linked_folders_copied(_scan(recipe.folder / "python")),
        cases,
        _python(fakes) if fakes.exists() else None,
        _fallback_tables(recipe),
        smoke_executables=frozenset(p for p in cases if smoke.resolve(p) in smoke.executables),
    )


def _fallback_tables(recipe: Recipe) -> dict[str, bytes]:
    templates = filter(None, (settings.fallback for settings in recipe.tables.values()))
    archs = backend_of(recipe).targets.processors
    paths = {for_arch(text, arch) for text in templates for arch in archs}
    files = {path: recipe.folder / path for path in paths}
    return {p: read_user_file(file, limit_mib=16) for p, file in files.items() if file.is_file()}


def _chosen(recipe: Recipe, key: str, given: str | None, default: str) -> Path:
    path = recipe.folder / (given or default).replace("\\", "/")
    is_file = default.endswith(".py")
    if (given or path.exists()) and not (path.is_file() if is_file else path.is_dir()):
        raise InputError(
            f"{recipe.path}: wheel.{key}: {path} is not a {'file' if is_file else 'folder'}. "
            "The path is relative to the recipe."
        )
    return path


def _scan(folder: Path) -> Tree:
    return local.scan(folder, Selection((), ())) if folder.is_dir() else Tree(folder)


def _python(path: Path) -> bytes:
    """Finds a syntax error now, rather than on the GPU machine."""
    text = read_user_text(path, limit_mib=16)
    try:
        ast.parse(text, feature_version=(3, 10))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python 3.10: {error}") from error
    return text.encode()
