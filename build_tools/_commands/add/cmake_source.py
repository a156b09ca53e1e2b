"""Finds a fork's CMake project, and the options that its own build configures it with."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import tomlkit

from build_tools._commands.add.fork_build import BuildPaths, CMakeCall
from build_tools._sources.tree import Tree
from build_tools._util import InputError, listing

_LIST = "CMakeLists.txt"
_PROJECT = re.compile(rb"(?im)^[ \t]*project[ \t]*\(")
_OF_OTHERS = re.compile(r"(?i)(^|/)(3rd|third|extern|vendor|deps|test|example|bench|doc)")
_WITH_VALUE = ("-S", "-B", "-D", "-G")


def has_build(files: Collection[str]) -> bool:
    return "setup.py" in files or any(posixpath.basename(path) == _LIST for path in files)


def read_call(words: Sequence[str], paths: BuildPaths) -> CMakeCall | None:
    """`words` are the arguments with which setup.py starts cmake."""
    source, options = None, {}
    for word in _joined(words):
        if define := re.fullmatch(r"-D([^:=]+)(?::\w+)?=(.*)", word, re.DOTALL):
            options[define[1]] = define[2]
        elif word.startswith("-S") or not word.startswith("-"):
            folder = paths.in_fork(word.removeprefix("-S"))
            source = folder if folder and (paths.root / folder / _LIST).is_file() else source
    return CMakeCall(source, options) if source else None


def _joined(words: Sequence[str]) -> Iterator[str]:
    remaining = iter(words)
    return (word + next(remaining, "") if word in _WITH_VALUE else word for word in remaining)


def find_project(tree: Tree, searches: bool) -> CMakeCall | None:
    """For a fork whose setup.py, if it has one, did not show where. `searches` subfolders."""
    settings = _scikit_build_settings(tree)
    options = {
        name: ("OFF", "ON")[value] if isinstance(value, bool) else value
        for name, value in settings.get("define", {}).items()
        if isinstance(value, bool | str)
    }
    folder = posixpath.normpath(str(settings.get("source-dir", ".")))
    if posixpath.normpath(f"{folder}/{_LIST}") in tree.file_set:
        return CMakeCall(folder, options)
    lists = (path for path in tree.files if searches and posixpath.basename(path) == _LIST)
    own = [
        posixpath.dirname(p)
        for p in lists
        if not _OF_OTHERS.search(p) and _PROJECT.search(tree.read(p))
    ]
    tops = [folder for folder in own if not any(folder.startswith(f"{other}/") for other in own)]
    if len(tops) > 1:
        raise InputError(
            f"the fork has several CMake projects: {listing(tops)}. Configure the right one with "
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and pass the result with --compile-commands."
        )
    return CMakeCall(tops[0], options) if tops else None


def _scikit_build_settings(tree: Tree) -> dict[str, Any]:
    try:
        settings = tomlkit.parse(tree.read("pyproject.toml")).unwrap()["tool"]["scikit-build"]
        return {**settings["cmake"], "define": dict(settings["cmake"].get("define", {}))}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}
