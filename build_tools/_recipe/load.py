"""Finds recipes in a workspace and checks the rules that span several keys."""

import os
from pathlib import Path

from build_tools._recipe import model, values
from build_tools._recipe.journal import recover
from build_tools._recipe.model import FORMAT, Recipe, SourceSettings
from build_tools._recipe.reader import BadKeyError, parse_document, read_table, read_text
from build_tools._recipe.sources import sources_of, with_paths_placed
from build_tools._util import InputError, log, suggest
from build_tools._util.text import read_user_text

RECIPE_LIMIT_MIB = 1
_RECIPE_FILE = "kernel.toml"
_SOURCE_KEYS = {
    "git": ("commit", "submodule", "branch"),
    "pypi": ("version", "sha256"),
    "url": ("sha256",),
    "path": (),
}


def recipe_names(workspace: str | os.PathLike[str] = ".") -> list[str]:
    """The names of the workspace's recipes."""
    kernels = Path(workspace, "kernels")
    if not kernels.is_dir():
        raise InputError(
            f"{kernels.parent.resolve()} is not a workspace: it has no kernels/ folder. "
            "Run from a workspace, or name one with -C."
        )
    return sorted(path.parent.name for path in kernels.glob(f"*/{_RECIPE_FILE}"))


def load_recipe(name: str, workspace: str | os.PathLike[str] = ".") -> Recipe:
    """Read and validate `kernels/NAME/kernel.toml`."""
    names = recipe_names(workspace)
    # Shell completion gives the folder's path.
    name = name.removeprefix("./").removeprefix("kernels/").removesuffix(_RECIPE_FILE).rstrip("/")
    if name not in names:
        raise InputError(f"there is no kernels/{name}/{_RECIPE_FILE}. {suggest(name, names)}")
    path = Path(workspace).resolve() / "kernels" / name / _RECIPE_FILE
    log.debug("reading the recipe %s", path)
    recover(path.parent)
    return parse_recipe(path, read_user_text(path, RECIPE_LIMIT_MIB))


def parse_recipe(path: Path, text: str) -> Recipe:
    try:
        recipe = read_table(Recipe, parse_document(path, text, FORMAT), path=path)
        for source in sources_of(recipe):
            _check_source(source.settings, source.table)
        recipe = with_paths_placed(recipe)
        _check_units(recipe)
        _check_backend(recipe)
        _check_abi(recipe)
        _check_files(recipe)
        _check_generate(recipe)
    except BadKeyError as error:
        raise InputError(f"{path}: {error}") from error
    return recipe


def _check_source(source: SourceSettings, table: str) -> None:
    kinds = [kind for kind in _SOURCE_KEYS if getattr(source, kind)]
    if len(kinds) != 1:
        found = " and ".join(kinds) or "none"
        raise BadKeyError(table, f"needs exactly one of git, pypi, url and path, but has {found}")
    own = _SOURCE_KEYS[kinds[0]]
    for kind, keys in _SOURCE_KEYS.items():
        for name in keys:
            if name not in own and getattr(source, name):
                raise BadKeyError(f"{table}.{name}", f"goes with {kind}, not with {kinds[0]}")
    if not (source.locked or source.path):
        raise BadKeyError(f"{table}.locked", f"goes with path, not with {kinds[0]}")
    if source.git and not (source.commit or source.submodule):
        raise BadKeyError(f"{table}.commit", "missing. A git source is pinned by a full commit id.")
    for name in () if source.git else own:
        if not getattr(source, name):
            needs = f"A {kinds[0]} source needs {' and '.join(own)}."
            raise BadKeyError(f"{table}.{name}", f"missing. {needs}")


def _check_backend(recipe: Recipe) -> None:
    own = recipe.library.backend
    for name, backend in model.BACKEND_OF_SECTION.items():
        if getattr(recipe, name) and own != backend:
            raise BadKeyError(name, f"goes with the {backend} backend, not {own}")
    if recipe.uses_hipify and own != model.HIPIFY_BACKEND:
        groups = (f"units[{index}]" for index, group in enumerate(recipe.units) if group.hipify)
        key = f"{next(groups, 'library')}.hipify"
        raise BadKeyError(key, f"goes with {model.HIPIFY_BACKEND}, not {own}")
    device_keys = (recipe.library.archs, recipe.tables, recipe.op_package)
    if not recipe.library.device_code and any(device_keys):
        raise BadKeyError(
            "library.device_code", "is false, so there can be no archs and no kernels"
        )
    if recipe.op_package and not recipe.op_package.operators:
        raise BadKeyError("op_package.operators", "must name at least one operator")


def _check_abi(recipe: Recipe) -> None:
    library = recipe.library
    if library.abi == "libtorch" and library.backend not in model.LIBTORCH_BACKENDS:
        raise BadKeyError("library.abi", f"libtorch goes with cpu or cuda, not {library.backend}")
    if library.abi == "stable" and recipe.wheel.torch.count(".") > 1:
        raise BadKeyError("wheel.torch", f"{recipe.wheel.torch!r} is not a version of the form X.Y")


def _check_files(recipe: Recipe) -> None:
    for source, place in recipe.files.items():
        read_text(place, f"files.{source}", values.wheel_path)
    for module, paths in recipe.link.items():
        if module not in recipe.modules:
            raise BadKeyError("link", f"{module} is no module. {suggest(module, recipe.modules)}")
        for path in paths:
            read_text(path, f"link.{module}", values.static_library)


def _check_generate(recipe: Recipe) -> None:
    for index, command in enumerate(recipe.generate):
        if not command.run:
            raise BadKeyError(f"generate[{index}].run", "must name a program")
        if len(words := command.run[0].split()) > 1:
            raise BadKeyError(f"generate[{index}].run", f"write each word as an item: {words}")


def _check_units(recipe: Recipe) -> None:
    for index, group in enumerate(recipe.units):
        key = f"units[{index}]"
        nested = (m for m in recipe.modules if group.module and _nests(m, group.module))
        if other := next(nested, None):
            raise BadKeyError(f"{key}.module", f"must not be a parent or a submodule of {other}")
        if group.namespace and not group.module:
            raise BadKeyError(f"{key}.namespace", "goes with module. Or set library.namespace.")
        if group.module and group.namespace not in (None, own := recipe.namespace_of(group.module)):
            raise BadKeyError(f"{key}.namespace", f"{group.module} has the namespace {own} already")
        if not group.sources:
            raise BadKeyError(f"{key}.sources", "must name at least one file")
        if group.feature and group.feature not in recipe.features:
            hint = suggest(group.feature, recipe.features)
            raise BadKeyError(f"{key}.feature", f"there is no [features.{group.feature}]. {hint}")


def _nests(first: str, second: str) -> bool:
    return first.startswith(f"{second}.") or second.startswith(f"{first}.")
