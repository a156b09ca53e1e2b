"""The names of files and folders in a build's project."""

from pathlib import Path

from build_tools._recipe.model import BINDING_PREFIX, Recipe

BRIDGE = Path(__file__).parent.parent / "bridge"
FORK = "upstream"
BINDING = "binding"
ABSENT_LIST = "generated/absent_symbols.inc"
ATEN_LIST = "generated/aten_calls.inc"


def staged_path(name: str) -> str:
    """The path inside the project of a file or folder that a recipe names."""
    return name.removeprefix("@") if f"{name}/".startswith(BINDING_PREFIX) else f"{FORK}/{name}"


def module_folder(recipe: Recipe, module: str | None = None) -> str:
    return (module or recipe.library.module).replace(".", "/")


def library_name(recipe: Recipe, module: str) -> str:
    return f"lib{recipe.namespace_of(module)}.so"
