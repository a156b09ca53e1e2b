"""The layout of a recipe's build folder."""

from dataclasses import dataclass
from pathlib import Path

from build_tools._recipe.model import BINDING_PREFIX, Recipe

BRIDGE = Path(__file__).parent.parent / "bridge"
FORK = "upstream"
BINDING = "binding"
ABSENT_LIST = "generated/absent_symbols.inc"


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def project(self) -> Path:
        return self.root / "project"

    @property
    def objects(self) -> Path:
        return self.root / "objects"

    @property
    def draft(self) -> Path:
        return self.root / "draft"

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    @property
    def log(self) -> Path:
        return self.root / "build.log"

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
