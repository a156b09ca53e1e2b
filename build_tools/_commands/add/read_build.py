"""Finds out what a fork builds: from its setup.py, its CMake project or a compile_commands.json."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._commands.add import cmake_project, compile_commands
from build_tools._commands.add.cmake_source import find_project, has_build
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.fork_build import Extension, ForkBuild
from build_tools._commands.add.options import AddOptions
from build_tools._commands.add.scratch import scratch_copy
from build_tools._commands.add.setup_py import read_setup_py
from build_tools._commands.add.started import started_scripts
from build_tools._recipe.model import Recipe
from build_tools._sources.local import is_develop_link
from build_tools._sources.tree import Tree
from build_tools._util import BuildError, InputError, listing, log, suggest

_DATABASE = "compile_commands.json"


def warn_of_scripts(tree: Tree, context: AddContext) -> None:
    """Comes before `read_build`."""
    script = "setup.py" if "setup.py" in tree.file_set else "CMakeLists.txt"
    if script == "setup.py" or (
        has_build(tree.files) and not _find_database(context.choices, tree)
    ):
        context.cache.reporter.warn(
            f"this runs the fork's {script} with your permissions. "
            "It runs in a scratch copy, not in a sandbox."
        )


def read_build(blank: Recipe, tree: Tree, context: AddContext) -> ForkBuild:
    choices, cache, notes = context.choices, context.cache, context.notes
    database = _find_database(choices, tree)
    has_script = "setup.py" in tree.file_set
    if not (has_script or database or find_project(tree, searches=True)):
        inner = [p for p in tree.files if p.endswith(("/setup.py", "/CMakeLists.txt"))]
        hint = f" It has {min(inner, key=len)}; pass that folder with --path." if inner else ""
        raise InputError(f"the fork has no setup.py and no CMakeLists.txt at its root.{hint}")
    with scratch_copy(tree) as scratch:
        try:
            build = read_setup_py(scratch, context)
        except BuildError as error:
            if not database:
                raise
            notes.append(f"the wheel's name and packages are guesses, because {error}")
            build = ForkBuild("setup.py")
        project = None
        if not (build.extensions or database):
            project = build.cmake or find_project(tree, bool(build.unbuilt) or not has_script)
        if choices.compile_commands or (not build.extensions and (project or database)):
            if has_script and not database:
                cache.reporter.warn("setup.py compiles nothing, so the fork's CMake files run too")
            if not database:
                assert project
                database = cmake_project.configure(scratch, project, blank, context)
                build = replace(build, scripts=(*build.scripts, *started_scripts(scratch)))
            why = "you passed it" if choices.compile_commands else "setup.py lists no sources"
            log.debug("reading the units from %s, because %s", database, why)
            whole = scratch.tree.edited(scratch.written_files())
            named = (*choices.module, *build.unbuilt)
            found = compile_commands.read_extensions(database, whole, named, notes)
            build = replace(build, origin=_DATABASE, extensions=found, unbuilt=())
        written = scratch.written_files()
    if build.unbuilt:
        notes.append(f"{listing(build.unbuilt)} is left out: setup.py lists no sources for it")
    if not build.extensions:
        read = listing(build.env_read, 20)
        hint = f" It read {read}; --env NAME=VALUE sets one." if read else ""
        raise InputError(f"the fork's setup.py defines no compiled extension.{hint}")
    extensions = _selected(build.extensions, choices.module)
    used = {path.partition("/")[0] for path in _paths(extensions)}
    fetched = {name: pinned for name, pinned in scratch.sources.items() if f"@{name}" in used}
    unused = tuple(f"@{name}/" for name in scratch.sources if name not in fetched)
    written = {path: text for path, text in written.items() if not path.startswith(unused)}
    return replace(build, extensions=extensions, written=written, fetched=fetched)


def _paths(extensions: Sequence[Extension]) -> Iterator[str]:
    for extension in extensions:
        yield from extension.archives
        for unit in extension.units:
            yield from (unit.source, *unit.settings.include)


def _find_database(choices: AddOptions, tree: Tree) -> Path | None:
    if choices.compile_commands:
        given = Path(choices.compile_commands).expanduser()
        return given / _DATABASE if given.is_dir() else given
    found = [tree.root / _DATABASE, *sorted(tree.root.glob(f"build*/{_DATABASE}"))]
    own = (path for path in found if path.is_file() and not is_develop_link(path))
    return next(own, None) if choices.path else None


def _selected(extensions: Sequence[Extension], wanted: Sequence[str]) -> tuple[Extension, ...]:
    by_name = {extension.module: extension for extension in extensions}
    for name in wanted:
        if name not in by_name:
            raise InputError(f"--module: the fork builds no {name}. {suggest(name, by_name)}")
    return tuple(by_name[name] for name in dict.fromkeys(wanted or by_name))
