"""What every part of a build works with."""

from pathlib import Path

from build_tools._backends import backend_of
from build_tools._build.layout import Layout
from build_tools._plan.model import Plan
from build_tools._toolchains.model import Toolchain
from build_tools._util.cache import Cache


class Build(Layout):
    """A plan and its toolchain, in a build folder."""

    def __init__(self, root: Path, plan: Plan, toolchain: Toolchain, cache: Cache) -> None:
        super().__init__(root)
        self.plan, self.recipe, self.backend = plan, plan.recipe, backend_of(plan.recipe)
        self.toolchain, self.cache, self.reporter = toolchain, cache, cache.reporter
