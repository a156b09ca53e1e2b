"""The layout of a recipe's build folder."""

from pathlib import Path

from build_tools._recipe.model import BINDING_PREFIX, Recipe

BRIDGE = Path(__file__).parent.parent / "bridge"
FORK = "upstream"
BINDING = "binding"
ABSENT_LIST = "generated/absent_symbols.inc"


class Layout:
    def __init__(self, root: Path) -> None:
        self.root, self.log = root, root / "build.log"
        self.project = root / "project"  # copies of the sources, and the CMake project
        self.objects = root / "objects"  # a folder for each step, and the linked libraries
        self.draft = root / "draft"  # scikit-build-core's wheel
        self.scratch = root / "scratch"

    def as_in_recipe(self, text: str) -> str:
        """`text` with paths into the build's copies turned back into the user's names."""
        for prefix, name in ((f"{FORK}/", ""), (f"{BINDING}/", BINDING_PREFIX), ("", "")):
            for project in (self.project, f"../../{self.project.name}"):
                text = text.replace(f"{project}/{prefix}", name)
        return text


def staged_path(name: str) -> str:
    """The path inside the project of a file or folder that a recipe names."""
    return name.removeprefix("@") if f"{name}/".startswith(BINDING_PREFIX) else f"{FORK}/{name}"


def module_folder(recipe: Recipe, module: str | None = None) -> str:
    return (module or recipe.library.module).replace(".", "/")


def library_name(recipe: Recipe, module: str) -> str:
    return f"lib{recipe.namespace_of(module)}.so"
