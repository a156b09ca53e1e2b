"""The names of files and folders in a build's project."""

from pathlib import Path

from build_tools._recipe.model import BINDING_PREFIX, Recipe, default_namespace

BRIDGE = Path(__file__).parent.parent / "bridge"
FORK = "upstream"
BINDING = "binding"
ABSENT_LIST = "generated/absent_symbols.inc"
ATEN_LIST = "generated/aten_calls.inc"


def staged_path(name: str) -> str:
    """The path inside the project of a file or folder that a recipe names."""
    return name.removeprefix("@") if f"{name}/".startswith(BINDING_PREFIX) else f"{FORK}/{name}"


def recipe_path(staged: str) -> str:
    """The inverse of `staged_path`."""
    return staged.removeprefix(f"{FORK}/") if staged.startswith(f"{FORK}/") else f"@{staged}"


def module_folder(recipe: Recipe, module: str | None = None) -> str:
    return (module or recipe.library.module).replace(".", "/")


def library_name(recipe: Recipe, module: str) -> str:
    """A wheel's modules may share a namespace, but their libraries are linked in one folder."""
    is_main = module == recipe.library.module
    name = recipe.namespace if is_main else default_namespace(module)
    return f"lib{name}.so" if is_main or name != recipe.namespace else f"lib{name}_module.so"
