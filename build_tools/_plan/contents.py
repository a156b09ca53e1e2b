"""The fork's Python files and licences that go into the wheel."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from build_tools._plan.model import Plan, Sources
from build_tools._plan.units import in_same_source
from build_tools._recipe import values
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import owner_of, sources_of
from build_tools._sources.tree import Tree
from build_tools._util import InputError
from build_tools._util import globs as _globs

_LICENSE = re.compile(
    r"(?i)(.*/)?((licen[cs]e|copying|notice)([-_.][\w.-]*)?|licen[cs]es/[^/]+)", re.DOTALL
)
_CODE = (".py", ".h", ".hpp", ".cpp", ".cu", ".js", ".sh", ".cmake", ".html")
_LOADS_BY_PATH = re.compile(rb"(?m)^[^#\n]*\b(load_library|ExtensionFileLoader)\b")
_BINARY = re.compile(r"\.(so(\.\d+)*|pyd|pyc|o)$")


def python_files(recipe: Recipe, sources: Sources, notes: list[str]) -> dict[str, str]:
    """Paths in the fork, by their path in the wheel."""
    files: dict[str, str] = {}
    named = [(PurePosixPath(package).name, package) for package in recipe.wheel.packages]
    named += [(name, posixpath.normpath(path)) for name, path in recipe.wheel.package_dirs.items()]
    for name, package in named:
        for wheel_path, path in _package_files(recipe, sources.fork, package, name).items():
            if files.setdefault(wheel_path, path) != path:
                raise InputError(f"{recipe.path}: wheel.packages: two entries ship {wheel_path}")
    files |= _further_files(recipe, sources.fork)
    for name in [name for name, path in files.items() if is_binary(path)]:
        notes.append(f"{files.pop(name)} is a prebuilt binary and is left out of the wheel")
    parents = {str(folder) for name in files for folder in PurePosixPath(name).parents}
    if both := sorted(files.keys() & parents):
        raise InputError(
            f"{recipe.path}: files: {both[0]} would be both a file and a folder in the wheel. "
            "The place of a single file ends in its name."
        )
    for path in sources.python.readable:
        if path in files:
            raise InputError(
                f"{recipe.folder / 'python' / path} would replace the fork's {files[path]}. "
                "Change the fork's files with a patch."
            )
    folders = [module.replace(".", "/") for module in recipe.modules]
    taken = {folder + ending for folder in folders for ending in (".py", "/__init__.py")}
    for path in (*files, *sources.python.readable):
        if path in taken:
            raise InputError(
                f"{recipe.path}: library.module: {path} has that name already. "
                "Name the compiled extension that the Python code imports."
            )
    return files


def loads_by_path(plan: Plan) -> str | None:
    """A shipped Python file that seems to load a library by its path."""
    scripts = (path for path in plan.python_files.values() if path.endswith(".py"))
    return next((path for path in scripts if _LOADS_BY_PATH.search(plan.sources.read(path))), None)


def is_binary(path: str) -> bool:
    return _BINARY.search(path) is not None


def mapped_files(
    fork: Tree, index: _globs.PathIndex, source: str, place: str
) -> Iterator[tuple[str, str]]:
    """What one entry of `[files]` ships: each file's path in the wheel, and in the fork."""
    if (real := fork.resolve(source)) in fork.file_set:
        yield place, source
    elif real in fork.folders:
        files = _folder_files(fork, source, place, ())
        yield from ((posixpath.normpath(name), path) for name, path in files.items())
    else:
        top = _globs.literal_prefix(source)
        for path in index.matching(source, False):
            yield posixpath.normpath(f"{place}/{path[len(top) :]}"), path


def _further_files(recipe: Recipe, fork: Tree) -> dict[str, str]:
    files: dict[str, str] = {}
    index = _globs.PathIndex(fork.readable if recipe.files else ())
    for source, place in recipe.files.items():
        if source == ".":
            raise InputError(f"{recipe.path}: files: name folders of the fork, not its root")
        mapped = list(mapped_files(fork, index, source, values.wheel_path(place)))
        own = set(in_same_source(recipe.path_prefixes, source, (path for _, path in mapped)))
        if not (found := [(name, path) for name, path in mapped if path in own]):
            raise InputError(
                f"{recipe.path}: files: {source!r} matches nothing. "
                + _globs.nearest_path(source, (*fork.readable, *fork.folders))
            )
        for name, path in found:
            if (other := files.setdefault(name, path)) != path and fork.read(other) != fork.read(
                path
            ):
                raise InputError(f"{recipe.path}: files: both {other} and {path} ship as {name}")
    return files


def _package_files(recipe: Recipe, fork: Tree, package: str, name: str) -> dict[str, str]:
    if fork.resolve(package) in fork.file_set:
        return {name: package}
    if name and fork.resolve(package) in fork.folders:
        return _folder_files(fork, package, name, ())
    if f"{package}.py" in fork.file_set:
        return {f"{name}.py": f"{package}.py"}
    raise InputError(
        f"{recipe.path}: wheel.packages: the source has no package {package!r}. "
        + _globs.nearest_path(package, fork.folders - {"."})
    )


def _folder_files(
    fork: Tree, folder: str, shipped_as: str, above: tuple[str, ...]
) -> dict[str, str]:
    """A wheel cannot hold links, so linked folders ship as copies."""
    real = fork.resolve(folder)
    if real in above or real == ".":
        raise InputError(f"the link {folder} leads to a folder above it; name it in source.exclude")
    files = {shipped_as + p[len(real) :]: p for p in fork.readable if p.startswith(f"{real}/")}
    for link in fork.links:
        if link.startswith(f"{real}/") and fork.resolve(link) in fork.folders:
            files |= _folder_files(fork, link, shipped_as + link[len(real) :], (*above, real))
    return files


def with_linked_folders_copied(tree: Tree) -> Tree:
    """For a folder of the recipe's that ships whole."""
    folders = [link for link in tree.links if tree.resolve(link) in tree.folders]
    paths = (item for link in folders for item in _folder_files(tree, link, link, ()).items())
    copies = {name: tree.file(path) for name, path in paths}
    copied = tree.edited({name: file.content for name, file in copies.items()})
    executables = {name for name, file in copies.items() if file.executable}
    return replace(copied, executables=tree.executables | executables)


def is_license(path: str) -> bool:
    return not path.endswith(_CODE) and _LICENSE.fullmatch(path) is not None


def license_files(recipe: Recipe, fork: Tree, notes: list[str]) -> tuple[str, ...]:
    found: set[str] = set()
    for glob in recipe.wheel.license_files:
        matched = in_same_source(recipe.path_prefixes, glob, _globs.matching(glob, fork.readable))
        if not matched:
            raise InputError(
                f"{recipe.path}: wheel.license_files: {glob!r} matches nothing. "
                + _globs.nearest_path(glob, fork.readable)
            )
        found.update(matched)
    of_source: dict[str, list[str]] = {source.name: [] for source in sources_of(recipe)}
    for path in filter(is_license, fork.readable):
        of_source[owner_of(recipe, path).name].append(path)
    chosen = {owner_of(recipe, path).name for path in found}
    for name in (name for name in of_source if name not in chosen):
        found.update(of_source[name])
        if not of_source[name] and name:
            notes.append(f"sources.{name} has no licence file, so the wheel ships none for it")
        elif not of_source[name]:
            notes.append("the source has no licence file, so the wheel ships none")
    return tuple(sorted(found))
