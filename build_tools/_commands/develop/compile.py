"""Plans and compiles a recipe's checkouts, and fills the folder that Python imports from."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._build.compile.jobs import requested_jobs
from build_tools._build.context import Build, Development
from build_tools._build.layout import BINDING, FORK
from build_tools._build.run import compile_plan
from build_tools._commands.build.build import checked_toolchain
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.develop import checkouts as folders
from build_tools._commands.develop.checkouts import Checkout
from build_tools._commands.develop.devices import archs_of_machine
from build_tools._commands.develop.editable import develop_version
from build_tools._commands.develop.editor import write_compile_database
from build_tools._commands.develop.result import DevelopResult
from build_tools._commands.develop.site import fill_site
from build_tools._commands.options import Options
from build_tools._commands.patch.edit import edit_patches
from build_tools._commands.plan.plan import plan_from, request_for
from build_tools._patches.apply import require_unblocked
from build_tools._patches.patchfile import patches_of, read_series
from build_tools._plan.model import Plan
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource, sources_of
from build_tools._sharing.store import open_store
from build_tools._toolchains import unlocked
from build_tools._toolchains.integrity import require_intact
from build_tools._toolchains.model import Toolchain
from build_tools._util import Cache, listing
from build_tools._util.files import fingerprint, read_checked_json, write_checked_json


@dataclass(frozen=True)
class Developed:
    result: DevelopResult
    log: Path
    is_pinned: bool  # whether it read nothing but its sources and a pinned toolchain


@dataclass(frozen=True)
class Developer:
    recipe: Recipe
    checkouts: Mapping[str, Checkout]
    folder: Path
    options: Options
    cache: Cache

    def run(
        self,
        debug: bool,
        python: str,
        machine: str,
        jobs: int | None,
        environment: Mapping[str, str],
    ) -> Developed:
        recipe, options, cache = self.recipe, self.options, self.cache
        wanted_jobs = requested_jobs(jobs, os.environ)
        with cache.reporter.step(f"{recipe.name}: checkouts and plan"):
            found = archs_of_machine(
                recipe,
                options,
                python,
                environment,
                self.folder / f"{machine}.json",
                cache.reporter,
            )
            plan = self._plan(found, debug, environment)
        toolchain = self._toolchain(plan)
        name = fingerprint(recipe.path, toolchain.compilers, toolchain.torch_include, debug)
        with cache.locked("builds", f"{recipe.wheel.name}-develop-{name}") as root:
            development = Development(self._real_paths(plan, root / "project"), debug)
            build = Build(root, plan, toolchain, cache, development)
            database = write_compile_database(build, self.folder, self.checkouts.values())
            may_install = options.toolchain != "system"
            # After the first run, sccache would add more to an edit than it could save.
            is_first = options.reuse != "none" and not build.objects.exists()
            sccache = unlocked.find_sccache(cache, may_install) if is_first else None
            store = open_store(cache) if is_first else None
            compiled = compile_plan(build, wanted_jobs, sccache, store)
            fill_site(self.folder / "site", build, compiled)
        result = DevelopResult(
            name=recipe.name,
            modules=plan.modules,
            archs=tuple(map(str, plan.archs)),
            checkouts={name: str(checkout.folder) for name, checkout in self.checkouts.items()},
            site=self.folder / "site",
            compile_commands=database,
            compiled=compiled.ran,
        )
        is_pinned = toolchain.origin == "provisioned" and not compiled.unpinned
        return Developed(result, build.log, is_pinned)

    def _toolchain(self, plan: Plan) -> Toolchain:
        """One that the lock lacks is solved once, and then kept here."""
        saved = self.folder / "toolchains.json"
        known = {
            name: LockedToolchain(specs=tuple(pinned["specs"]), packages=pinned["packages"])
            for name, pinned in (read_checked_json(saved) or {}).items()
        }
        keeper = LockKeeper(plan, frozen=False, cache=self.cache, saves=False, known=known)
        toolchain = checked_toolchain(plan, keeper, self.options, self.cache)
        require_intact(toolchain, self.cache)
        known |= keeper.lock().toolchains
        write_checked_json(saved, {name: asdict(pinned) for name, pinned in known.items()})
        return toolchain

    def _plan(self, found: str | None, debug: bool, environment: Mapping[str, str]) -> Plan:
        recipe, cache, reporter = self.recipe, self.cache, self.cache.reporter
        request = request_for(
            recipe, replace(self.options, arch=found or self.options.arch), environment
        )
        request = replace(request, asked_by="this machine") if found else request
        for checkout in (c for c in self.checkouts.values() if c.has_patches):
            edit_patches(recipe, self.options, reporter=reporter, source=checkout.source.name)
        series = read_series(recipe, reporter)
        included = [
            p
            for s in folders.already_patched(recipe, self.checkouts)
            for p in patches_of(s, series)
        ]
        series = tuple(patch for patch in series if patch not in included)
        # A batch would compile its other units again with the one that was edited.
        alone = replace(recipe, library=replace(recipe.library, batch=1))
        tree = folders.read_trees(recipe, self.checkouts, cache)
        plan = plan_from(alone, request, tree, series, cache).plan
        self._check_patches(plan)
        plan = replace(plan, variant=replace(plan.variant, version=develop_version(recipe)))
        return _with_debug_flags(plan) if debug else plan

    def _check_patches(self, plan: Plan) -> None:
        for patch in plan.patches:
            source = RecipeSource(self.recipe, patch.name.rpartition("/")[0])
            checkout = self.checkouts.get(source.name)
            if checkout and patch.blocks and not source.settings.path:
                self.cache.reporter.warn(
                    f"{patch.name} is left out, because it does not apply to {checkout.folder}: "
                    f"{patch.detail}. That is right if the checkout has it and you have edited it."
                )
                continue
            require_unblocked([patch])
            if checkout and patch.files:
                self.cache.reporter.note(
                    f"{patch.name} is applied to a copy of {listing(patch.files, 3)}, so an edit "
                    "there needs another run, and errors name the copy"
                )

    def _real_paths(self, plan: Plan, project: Path) -> dict[str, str]:
        paths = {"": f"{project}/", f"{BINDING}/": f"{self.recipe.folder}/binding/"}
        for source in reversed(sources_of(self.recipe)):
            staged = f"{FORK}/{source.in_tree('')}"
            holder = folders.holder_of(source, self.checkouts)
            inside = holder and holder.source.own_path(source.in_tree(""))
            paths[staged] = f"{holder.folder}/{inside}" if holder else f"{project}/{staged}"
        mapped = Development(paths, debug=False)
        edited = (f"{FORK}/{path}" for path in sorted(plan.sources.fork.edits))
        paths |= {p: f"{project}/{p}" for p in edited if mapped.real_path(p) != f"{project}/{p}"}
        return paths


def _with_debug_flags(plan: Plan) -> Plan:
    on_device = backend_of(plan.recipe).compiler.debug_flags
    units = (
        replace(unit, flags=(*unit.flags, *(on_device if unit.language == "device" else ["-g"])))
        for unit in plan.units
    )
    return replace(plan, units=tuple(units))
