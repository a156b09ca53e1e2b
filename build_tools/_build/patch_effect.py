"""Finds applied patches whose lines compile for no selected arch.

The units that read a patched file are preprocessed with and without the patch, once for the host
and once for each arch. If nothing differs, the patch did nothing to this wheel.
"""

from collections.abc import Callable
from dataclasses import replace

from build_tools._build.compile.commands import Commands
from build_tools._build.compile.preprocess import Preprocessor
from build_tools._build.layout import Layout
from build_tools._build.run import Compiled
from build_tools._cxx.source import HEADER_ENDINGS
from build_tools._patches.apply import PatchResult
from build_tools._plan.model import Plan
from build_tools._plan.units import is_unit
from build_tools._sources.tree import Tree
from build_tools._toolchains.model import Toolchain
from build_tools._util.files import fingerprint, read_checked_json, write_checked_json
from build_tools._util.reporter import Reporter

# The fork with every patch but the named one; None if the others depend on it.
TreeWithout = Callable[[str], Tree | None]

_RESULTS = "patch-effects.json"
NO_EFFECT = "it applies, but changes no code that compiles for the selected archs"


def is_preprocessed(patch: PatchResult, plan: Plan) -> bool:
    """Whether all that it changes reaches the wheel through a compiler."""
    only_code = all(is_unit(file) or file.endswith(HEADER_ENDINGS) for file in patch.files)
    return only_code and not set(plan.python_files.values()).intersection(patch.files)


class EffectChecker:
    def __init__(
        self,
        plan: Plan,
        toolchain: Toolchain,
        layout: Layout,
        compiled: Compiled,
        reporter: Reporter,
    ) -> None:
        self._plan = plan
        self._preprocessor = Preprocessor(
            Commands(plan.recipe, toolchain), layout, compiled.timings.jobs
        )
        self._compiled = compiled
        self._layout = layout
        self._reporter = reporter

    def checked(self, patch: PatchResult, tree_without: TreeWithout) -> PatchResult:
        if patch.status != "applied" or not is_preprocessed(patch, self._plan):
            return patch
        if self._cached_effect(patch, tree_without):
            return patch
        return replace(patch, status="no-effect", detail=NO_EFFECT)

    def _cached_effect(self, patch: PatchResult, tree_without: TreeWithout) -> bool:
        """Cached for as long as nothing changes that a preprocessor could read."""
        plan, compiled, path = self._plan, self._compiled, self._layout.root / _RESULTS
        key = fingerprint(
            plan.sources.fork.pin,
            [(other.name, other.sha256) for other in plan.patches],
            [tree.fingerprint for tree in (plan.sources.fork, plan.sources.binding)],
            [(result.id, result.read) for result in compiled.results.values()],
        )
        known = {} if compiled.unpinned else (read_checked_json(path) or {}).get(key, {})
        if patch.name not in known:
            with self._reporter.step(f"{plan.recipe.name}: the effect of {patch.name}"):
                known[patch.name] = self._has_effect(patch, tree_without)
            write_checked_json(path, {key: known})
        return bool(known[patch.name])

    def _has_effect(self, patch: PatchResult, tree_without: TreeWithout) -> bool:
        fork, results = self._plan.sources.fork, self._compiled.results
        if any(file not in fork.file_set for file in patch.files):
            return True  # a deleted file may have been a unit
        unpatched = tree_without(patch.name)
        # By content, so that a link or an equal header that was read in place of a file counts too.
        patched = {fork.digest(file) for file in patch.files}
        steps = [step for step in self._compiled.steps.all if step.units]
        readers = [s for s in steps if not patched.isdisjoint(results[s.folder].read.values())]
        if any(
            not patched.isdisjoint(r.embedded) or not r.knows_all_read for r in results.values()
        ):
            return True  # the preprocessor does not show what an assembler reads
        if unpatched is None:
            return bool(readers)
        if not unpatched.file_set.issuperset(patch.files):  # `__has_include` can see a new file
            readers += steps
        units = list(dict.fromkeys(unit for step in readers for unit in step.units))
        return bool(self._preprocessor.first_difference(units, unpatched))
