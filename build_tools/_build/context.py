"""What every part of a build works with."""

from pathlib import Path

from build_tools._backends import backend_of
from build_tools._build.layout import BINDING, FORK
from build_tools._plan.model import Plan
from build_tools._recipe.model import BINDING_PREFIX
from build_tools._toolchains.model import Toolchain
from build_tools._util import Cache


class Build:
    """A plan and its toolchain, in a build folder."""

    def __init__(self, root: Path, plan: Plan, toolchain: Toolchain, cache: Cache) -> None:
        self.plan, self.recipe, self.backend = plan, plan.recipe, backend_of(plan.recipe)
        self.toolchain, self.cache, self.reporter = toolchain, cache, cache.reporter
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
