"""Finds applied patches whose lines compile for no selected arch.

The units that read a patched file are preprocessed with and without the patch, once for the host
and once for each arch. If nothing differs, the patch did nothing to this wheel.
"""

from collections.abc import Callable
from dataclasses import replace

from build_tools._build.compile.preprocess import Preprocessor
from build_tools._build.context import Build
from build_tools._build.run import Compiled
from build_tools._cxx.source import HEADER_ENDINGS
from build_tools._patches.apply import PatchResult
from build_tools._plan.model import Plan
from build_tools._plan.units import is_unit
from build_tools._sources.tree import Tree
from build_tools._util.files import fingerprint, read_checked_json, sha256, write_checked_json
from build_tools._util.tool_files import tool_fingerprint

# The fork with every patch but the named one; None if the others depend on it.
TreeWithout = Callable[[str], Tree | None]

NO_EFFECT = "it applies, but changes no code that compiles for the selected archs"


def is_preprocessed(patch: PatchResult, plan: Plan) -> bool:
    """Whether all that it changes reaches the wheel through a compiler."""
    only_code = all(is_unit(file) or file.endswith(HEADER_ENDINGS) for file in patch.files)
    return only_code and not set(plan.python_files.values()).intersection(patch.files)


def checked_patches(
    build: Build, compiled: Compiled, tree_without: TreeWithout
) -> tuple[PatchResult, ...]:
    """The answers are cached for as long as nothing changes that a preprocessor could read."""
    plan, path = build.plan, build.root / "patch-effects.json"
    key = fingerprint(
        plan.sources.fork.pin,
        [(patch.name, patch.sha256) for patch in plan.patches],
        [tree.fingerprint for tree in (plan.sources.fork, plan.sources.binding)],
        [(result.id, result.read) for result in compiled.results.values()],
    )
    saved = {} if compiled.unpinned else read_checked_json(path) or {}
    known, tools = saved.get(key, {}), fingerprint(tool_fingerprint(), build.toolchain.folders)
    preprocessor = Preprocessor(build, compiled.timings.jobs, saved.get(tools))
    checked = [p for p in plan.patches if p.status == "applied" and is_preprocessed(p, plan)]
    for patch in (patch for patch in checked if patch.name not in known):
        with build.reporter.step(f"{plan.recipe.name}: the effect of {patch.name}"):
            known[patch.name] = _has_effect(patch, build, compiled, tree_without, preprocessor)
        write_checked_json(path, {key: known, tools: preprocessor.digests.used})
    unused = [patch for patch in checked if not known[patch.name]]
    return tuple(
        replace(p, status="no-effect", detail=NO_EFFECT) if p in unused else p for p in plan.patches
    )


def _has_effect(
    patch: PatchResult,
    build: Build,
    compiled: Compiled,
    tree_without: TreeWithout,
    preprocessor: Preprocessor,
) -> bool:
    fork, results = build.plan.sources.fork, compiled.results
    if any(file not in fork.file_set for file in patch.files):
        return True  # a deleted file may have been a unit
    # By content, so that a link or an equal header that was read in place of a file counts too.
    patched = {fork.digest(file) for file in patch.files}
    hipified = build.translated
    copies = (
        copy for copy, path in hipified.originals.items() if fork.resolve(path) in patch.files
    )
    patched.update(sha256(hipified.plan.sources.read(copy)) for copy in copies)
    if any(not patched.isdisjoint(r.embedded) or not r.knows_all_read for r in results.values()):
        return True  # the preprocessor does not show what an assembler reads
    steps = [step for step in compiled.steps.all if step.units]
    readers = [s for s in steps if not patched.isdisjoint(results[s.folder].read.values())]
    if (unpatched := tree_without(patch.name)) is None:
        return bool(readers or build.plan.sources.generation.steps)
    if build.plan.sources.generation.steps and _without(fork, patch) != _without(unpatched, patch):
        return True  # a generator reads it
    if not unpatched.file_set.issuperset(patch.files):  # `__has_include` can see a new file
        readers += steps
    reading = {unit for step in readers for unit in step.units}
    units = [unit for unit, compiled_as in hipified.units.items() if compiled_as in reading]
    return bool(preprocessor.first_difference(units, unpatched))


def _without(tree: Tree, patch: PatchResult) -> str:
    return tree.edited(dict.fromkeys(patch.files)).fingerprint
