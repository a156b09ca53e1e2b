"""Turns a fork's build into a recipe with comments, and plans it. Nothing is written."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace

from build_tools._backends import backend_of, device_backends
from build_tools._commands.add.abi import choose_abi
from build_tools._commands.add.comments import recipe_comments
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.fork_build import ForkBuild
from build_tools._commands.add.generators import proven_generators
from build_tools._commands.add.grouping import group
from build_tools._commands.add.live_code import LiveCode, live_code, needed
from build_tools._commands.add.metadata import wheel_settings
from build_tools._commands.add.render import recipe_text
from build_tools._commands.add.report import AddReport
from build_tools._commands.add.shipped import shipped_files
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import plan_from, request_for, with_generated
from build_tools._patches.patchfile import Series, parse_patch
from build_tools._patches.rewrite import diff_of
from build_tools._plan.contents import loads_by_path
from build_tools._plan.model import Plan
from build_tools._plan.units import LANGUAGES, is_unit
from build_tools._recipe.load import parse_recipe
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import MAIN
from build_tools._sources.fetch import joined
from build_tools._sources.tree import Tree
from build_tools._util import Cache, InputError, listing
from build_tools._util.files import File

GENERATED_PATCH = "0001-files-that-its-build-writes.patch"
_PATCH_DESCRIPTION = b"The fork's own build scripts write these files, and `build` runs none.\n\n"


@dataclass(frozen=True)
class Draft:
    """The recipe for a fork's build, before its ABI is chosen."""

    recipe: Recipe
    archs_comment: str
    tree: Tree  # with the files that the fork's scripts wrote
    series: Series  # the patch with those files, if there are any
    code: LiveCode
    written: Mapping[str, bytes]  # the files of that patch


def _with_fetched(blank: Recipe, pristine: Tree, build: ForkBuild) -> tuple[Recipe, Tree]:
    blank = replace(blank, sources={name: pinned[0] for name, pinned in build.fetched.items()})
    trees = {name: pinned[1] for name, pinned in build.fetched.items()}
    return blank, joined(blank, {MAIN: pristine, **trees})


def draft(blank: Recipe, pristine: Tree, build: ForkBuild, context: AddContext) -> Draft:
    blank, pristine = _with_fetched(blank, pristine, build)
    blank = replace(blank, generate=proven_generators(blank, pristine, build, context))
    generated = with_generated(blank, pristine, context.cache)[0]
    shipped = shipped_files(build, generated, context.notes)
    tree = generated.edited(shipped.written)
    series = patch_of_generated_files(blank, pristine, shipped.written)
    library, units, archs_comment = group(build, tree, context)
    compiled = (unit for extension in build.extensions for unit in extension.units)
    if library.backend == "cpu" != context.choices.backend and any(
        unit.settings.uses_toolkit for unit in compiled
    ):
        library = replace(library, backend=context.choices.backend, device_code=False)
    wheel = wheel_settings(blank.name, build, tree, context.notes)
    wheel = replace(wheel, version_scheme="pin" if blank.source.git else "fixed")
    recipe = replace(blank, wheel=wheel, library=library, units=units, files=shipped.files)
    recipe = replace(recipe, link={e.module: e.archives for e in build.extensions if e.archives})
    if recipe.library.backend != "cuda":
        recipe = replace(recipe, toolchain=replace(recipe.toolchain, cuda=None))
    plan = _plan(recipe, recipe_text(recipe, {}), pristine, series, context.cache)
    if recipe.generate and plan.sources.fork.edits != tree.edits:
        context.notes.append("not taken for [[generate]]: its scripts read what setup.py writes")
        return draft(blank, pristine, replace(build, scripts=()), context)
    recipe, code = _with_module_files(recipe, plan, build), live_code(plan)
    return Draft(
        _with_library_needs(recipe, code), archs_comment, tree, series, code, shipped.written
    )


def propose(
    blank: Recipe, pristine: Tree, build: ForkBuild, context: AddContext
) -> tuple[AddReport, Series]:
    """Returns the report, and the patch with the files that the fork's scripts wrote, if any."""
    choices, first = context.choices, draft(blank, pristine, build, context)
    tree, series, code = first.tree, first.series, first.code
    pristine = _with_fetched(blank, pristine, build)[1]

    def plan_of(recipe: Recipe) -> Plan:
        return _plan(recipe, recipe_text(recipe, {}), pristine, series, context.cache)

    recipe, verdict = choose_abi(first.recipe, plan_of, context)
    comments = recipe_comments(recipe, build, verdict, choices)
    text = recipe_text(recipe, comments | {"library.archs": first.archs_comment})
    plan = _plan(recipe, text, pristine, series, context.cache)
    compiled = {unit.source for extension in build.extensions for unit in extension.units}
    own = (path for path in tree.files if not path.startswith(recipe.path_prefixes))
    unused = [p for p in own if is_unit(p) and p not in compiled and p not in code.sources]
    kernels = [path for path in unused if LANGUAGES.get(posixpath.splitext(path)[1]) == "device"]
    if kernels and recipe.library.backend == "cpu" != choices.backend:
        context.notes.append(
            f"the wheel is for CPUs only: the fork's build left out {listing(kernels, 3)}, "
            "although it was told of a GPU. It may need a variable, which --env sets."
        )
    script = tree.read("setup.py") if "setup.py" in tree.file_set else b""
    if recipe.library.backend == "cuda":
        offers = (backend.forks.offer(script) for backend in device_backends().values())
        context.notes.extend(filter(None, offers))
    switches = {variable: choices.env.get(variable) for variable in build.env_read}
    report = AddReport(
        plan, text, build.origin, (), verdict.obstacles, tuple(unused), switches, (), verdict
    )
    return report, series


def patch_of_generated_files(blank: Recipe, pristine: Tree, files: Mapping[str, bytes]) -> Series:
    if not files:
        return ()
    changes = {path: File(text, path in pristine.executables) for path, text in files.items()}
    content = _PATCH_DESCRIPTION + diff_of(pristine, changes)
    return (parse_patch(blank.patch_folder / GENERATED_PATCH, content),)


def _plan(recipe: Recipe, text: str, pristine: Tree, series: Series, cache: Cache) -> Plan:
    """Parses the text again, so that it passes the same checks as a recipe on disk."""
    try:
        read = parse_recipe(recipe.path, text)
        request = request_for(read, Options(), environment={})
        return plan_from(read, request, pristine, series, cache).plan
    except InputError as error:
        raise InputError(f"the fork's build cannot be expressed as a recipe: {error}") from error


def _with_library_needs(recipe: Recipe, code: LiveCode) -> Recipe:
    binds = any(source.mentions("PYBIND11_MODULE") for source in code.sources.values())
    library = replace(recipe.library, assume_writes=binds)
    if recipe.uses_hipify:
        for_cuda, _ = needed(code, library.libraries)
        renamed = backend_of(recipe).forks.hipified_libraries
        linked = (renamed.get(name, name) for name in for_cuda if name != "cuda")  # in the runtime
        library = replace(library, libraries=tuple(dict.fromkeys(linked)))
    if library.backend != "cuda":
        return replace(recipe, library=library)
    libraries, packages = needed(code, library.libraries)
    toolchain = replace(recipe.toolchain, packages=packages)
    return replace(recipe, library=replace(library, libraries=libraries), toolchain=toolchain)


def _with_module_files(recipe: Recipe, plan: Plan, build: ForkBuild) -> Recipe:
    if not loads_by_path(plan):
        return recipe
    is_abi3 = any(name.endswith(".abi3.so") for name in build.module_files)
    library = replace(recipe.library, load_by_path=".abi3.so" if is_abi3 else ".so")
    return replace(recipe, library=library)
