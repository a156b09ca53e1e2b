"""Reads what a CMake fork builds from its `compile_commands.json`."""

import contextlib
import itertools
import json
import os
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from build_tools._commands.add.flags import translate
from build_tools._commands.add.fork_build import BuildPaths, Compilation, Extension
from build_tools._commands.add.linking import with_links
from build_tools._cxx.bindings import BINDING_BLOCK
from build_tools._cxx.source import Source
from build_tools._plan.units import LANGUAGES
from build_tools._sources.tree import Tree
from build_tools._util import InputError, listing, log
from build_tools._util.text import read_user_text

FILE_API = ".cmake/api/v1"
_LIMIT_MIB = 64
_LAUNCHERS = ("ccache", "sccache", "distcc")
_TARGET = re.compile(r"CMakeFiles/([^/]+)\.dir/")


@dataclass(frozen=True)
class _Entry:
    folder: Path
    file: Path
    words: tuple[str, ...]
    target: str


def read_extensions(
    database: Path, tree: Tree, named: Sequence[str], notes: list[str]
) -> tuple[Extension, ...]:
    """`named` has full module names from setup.py or --module. They tell each module's package."""
    entries = list(_entries(database))
    root = _fork_root(entries, tree, database)
    targets: dict[str, list[Compilation]] = {}
    for entry in entries:
        paths = BuildPaths(root, entry.folder)
        source = paths.in_fork(str(entry.file))
        if source not in tree.file_set or entry.file.suffix not in LANGUAGES:
            notes.append(f"{entry.file.name} is left out: it is not a source file of the fork")
            continue
        words = list(_flags(entry))
        on_device = LANGUAGES[entry.file.suffix] == "device" or _has_device_language(words)
        unit = Compilation(source, on_device, translate(words, on_device, paths, notes))
        targets.setdefault(entry.target, []).append(unit)
    code = {
        target: Source(b"\n".join(tree.read(unit.source) for unit in units))
        for target, units in targets.items()
    }
    libraries = [target for target in targets if not code[target].calls(r"main\b")]
    binding = [target for target in libraries if code[target].calls(BINDING_BLOCK)]
    if not binding:
        raise InputError(
            f"no target in {database.name} has a PYBIND11_MODULE or a TORCH_LIBRARY. "
            "Write a recipe with a binding unit, as docs/recipes.md shows."
        )
    # compile_commands.json has no link commands, so every module gets every helper library.
    if programs := [target for target in targets if target not in libraries]:
        log.debug("skipping the CMake targets %s, because they define main()", listing(programs))
    helpers = [unit for target in libraries if target not in binding for unit in targets[target]]
    links, paths = dict(_link_words(database.parent)), BuildPaths(root, database.absolute().parent)
    extensions = []
    for target in binding:
        name = _module_name(target, code[target], tree, named)
        units = {unit.source: unit for unit in (*helpers, *targets[target])}
        # The others are the helper libraries, or a toolkit's.
        own = [
            w for w in links.get(target, ()) if w.startswith("-") or _is_prebuilt(w, paths, tree)
        ]
        archives = with_links(Extension(name, ()), own, paths, tree, notes).archives
        extensions.append(Extension(name, tuple(units.values()), archives=archives))
    return tuple(extensions)


def _is_prebuilt(word: str, paths: BuildPaths, tree: Tree) -> bool:
    return Path(word).is_absolute() and tree.resolve(paths.in_fork(word) or "") in tree.file_set


def _link_words(build: Path) -> Iterator[tuple[str, list[str]]]:
    """Each target's, if CMake was asked to describe them."""
    for reply in (build / FILE_API).glob("reply/target-*.json"):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            target = json.loads(reply.read_bytes())
            fragments = (part["fragment"] for part in target["link"]["commandFragments"])
            yield target["name"], [word for text in fragments for word in shlex.split(text)]


def _entries(database: Path) -> Iterator[_Entry]:
    text = read_user_text(database, _LIMIT_MIB)
    try:
        for item in json.loads(text):
            words = item["arguments"] if "arguments" in item else shlex.split(item["command"] + "")
            folder = database.absolute().parent / item["directory"]
            target = _TARGET.search(" ".join([item.get("output", ""), *words]))
            file = Path(os.path.normpath(folder / item["file"]))
            yield _Entry(folder, file, tuple(words), target[1] if target else "_C")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{database} is not a list of commands, each with its directory and file: {error!r}"
        ) from error


def _fork_root(entries: Sequence[_Entry], tree: Tree, database: Path) -> Path:
    """The root of the checkout that CMake ran on, which may be on another machine."""
    votes = Counter(
        parent
        for entry in entries
        for parent in reversed(entry.file.parents)
        if entry.file.relative_to(parent).as_posix() in tree.file_set
    )
    if not votes:
        named = listing([entry.file.name for entry in entries], 3) or "none"
        raise InputError(f"{database} compiles no file of this fork. Its files are: {named}")
    return votes.most_common(1)[0][0]


def _flags(entry: _Entry) -> Iterator[str]:
    has_launcher = any(posixpath.basename(word) in _LAUNCHERS for word in entry.words[:1])
    remaining = iter(entry.words[1 + has_launcher :])
    for word in remaining:
        if word == "--options-file" or word.startswith("@"):
            path = entry.folder / (word[1:] if word.startswith("@") else next(remaining, ""))
            try:
                yield from shlex.split(read_user_text(path, _LIMIT_MIB))
            except (InputError, ValueError) as error:
                raise InputError(
                    f"{error}. It has a unit's flags. CMake with -GNinja needs no such file."
                ) from error
        elif Path(os.path.normpath(entry.folder / word)) != entry.file:
            yield word


def _has_device_language(words: list[str]) -> bool:
    named = (value for option, value in itertools.pairwise(words) if option == "-x")
    return any(LANGUAGES.get(f".{name}") == "device" for name in named)


def _module_name(target: str, source: Source, tree: Tree, named: Sequence[str]) -> str:
    names = (block.argument for block in source.calls(r"PYBIND11_MODULE\b"))
    declared = (name for name in names if name and not name.isupper())
    last = next(declared, re.sub(r"\W", "_", target, flags=re.ASCII))
    if chosen := next((name for name in named if name.rpartition(".")[2] == last), None):
        return chosen
    # Otherwise, take the package from which the fork's Python code imports the module.
    inside = rf"from\s+\.\s+import\s[^\n]*\b{last}\b|from\s+\.{last}\s+import"
    by_name = rf"(?:import|from)\s+([\w.]+)\.{last}\b|from\s+(\w[\w.]*)\s+import\s[^\n]*\b{last}\b"
    for path in (path for path in tree.files if path.endswith(".py")):
        code = tree.read(path).decode("latin-1")
        if re.search(inside, code):
            return ".".join([*_package_of(path, tree), last])
        for match in re.finditer(by_name, code):
            package = match[1] or match[2]
            if any(f".{f}".replace("/", ".").endswith(f".{package}") for f in tree.folders):
                return f"{package}.{last}"
    return last


def _package_of(path: str, tree: Tree) -> list[str]:
    parts: list[str] = []
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in tree.file_set:
        folder, name = posixpath.split(folder)
        parts.insert(0, name)
    return parts
