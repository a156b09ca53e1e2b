"""What every part of a build works with."""

import copy
import functools
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._build.layout import BINDING, FORK, recipe_path, staged_path
from build_tools._build.translation import Translated, translated
from build_tools._plan.model import Plan
from build_tools._recipe.model import BINDING_PREFIX
from build_tools._toolchains.model import Toolchain
from build_tools._util import Cache


@dataclass(frozen=True)
class Development:
    """A build for `develop`. It makes no wheel."""

    # The user's own path for each path of the project that starts so. The last match counts.
    real_paths: Mapping[str, str]
    debug: bool

    def real_path(self, staged: str) -> str:
        start = next(start for start in reversed([*self.real_paths]) if staged.startswith(start))
        return self.real_paths[start] + staged[len(start) :]


class Build:
    """A plan and its toolchain, in a build folder."""

    def __init__(
        self,
        root: Path,
        plan: Plan,
        toolchain: Toolchain,
        cache: Cache,
        development: Development | None = None,
    ) -> None:
        self.development = development
        self.plan, self.recipe, self.backend = plan, plan.recipe, backend_of(plan.recipe)
        self.toolchain, self.cache, self.reporter = toolchain, cache, cache.reporter
        self.root, self.log = root, root / "build.log"
        self.project = root / "project"  # copies of the sources, and the CMake project
        self.objects = root / "objects"  # a folder for each step, and the linked libraries
        self.draft = root / "draft"  # scikit-build-core's wheel, or the libraries for `develop`
        self.scratch = root / "scratch"
        self.hipify_folder = root / "hipify"

    @functools.cached_property
    def translated(self) -> Translated:
        return translated(self.plan, self.hipify_folder, self.toolchain, self.cache)

    @property
    def as_compiled(self) -> "Build":
        """With the hipified copies as its units. The wheel and the lock name the originals."""
        plan, build = self.translated.plan, copy.copy(self)
        build.plan = plan
        return build

    @property
    def debug_paths(self) -> Mapping[str, str]:
        """What debug information has in place of the project's paths."""
        if not (self.development and self.development.debug):
            return {}
        copies = map(staged_path, self.translated.originals)
        return {**self.development.real_paths, **{p: f"{self.project}/{p}" for p in copies}}

    def as_in_recipe(self, text: str) -> str:
        """`text` with paths into the build's copies turned back into the user's names."""
        starts = "|".join(re.escape(f"{p}/") for p in (self.project, f"../../{self.project.name}"))
        text = re.sub(rf"({starts})([^\s:]+):(\d+)", self._in_original, text)
        if development := self.development:
            return re.sub(rf"(?:{starts})(\S*)", lambda path: development.real_path(path[1]), text)
        for prefix, name in ((f"{FORK}/", ""), (f"{BINDING}/", BINDING_PREFIX), ("", "")):
            for project in (self.project, f"../../{self.project.name}"):
                text = text.replace(f"{project}/{prefix}", name)
        return text

    def _in_original(self, place: re.Match[str]) -> str:
        name = recipe_path(posixpath.normpath(place[2]))
        path, line = self.translated.original_place(name, int(place[3]))
        return place[0] if path == name else f"{place[1]}{staged_path(path)}:{line}"
