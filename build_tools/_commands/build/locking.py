"""Checks a build against its lock, or updates the lock."""

from collections.abc import Mapping
from dataclasses import replace

from build_tools._build import provision
from build_tools._build.generate import programs
from build_tools._plan.model import Plan
from build_tools._plan.request import BY_RECIPE, default_cuda
from build_tools._recipe.lock import (
    DEFAULT_VARIANT,
    GENERATE_PREFIX,
    Lock,
    LockedToolchain,
    drift,
    load_lock,
    write_lock,
)
from build_tools._recipe.model import Recipe
from build_tools._toolchains.platforms import X86_64, Platforms, conda_subdir
from build_tools._util import Cache, LockDriftError, ToolchainError, first_lines, listing
from build_tools._util.files import fingerprint, utf8_name


class LockKeeper:
    """If `frozen`, fails at the first difference. Otherwise saves the lock after a good build."""

    def __init__(
        self,
        plan: Plan,
        frozen: bool,
        cache: Cache,
        saves: bool = True,
        known: Mapping[str, LockedToolchain] | None = None,
    ) -> None:
        """`known` has toolchains to take where the lock has none for these specs."""
        self._known = known or {}
        self._plan = plan
        self._saves = saves and not frozen
        self.frozen = frozen
        self._cache = cache
        self._toolchains: dict[str, LockedToolchain] = {}
        self._schemas: tuple[str, ...] | None = None
        self._stored = load_lock(plan.recipe)
        if frozen and self._stored is None:
            raise LockDriftError(
                f"there is no {plan.recipe.lock_path}. Build once without --locked to write it."
            )
        self._check()

    def pin_toolchain(self, recipe: Recipe) -> LockedToolchain:
        platforms, cuda = self.platforms, self._plan.cuda
        earlier = self._toolchains.get(provision.lock_name(recipe, cuda, platforms))
        if earlier and earlier.specs == provision.wanted_specs(recipe, cuda, platforms):
            return earlier
        stored = self._stored.toolchains.values() if self._stored else ()
        pinned = self._pin(recipe, platforms)
        if platforms.is_cross and self._saves and pinned not in stored:
            self._pin_native(recipe, platforms.target)
        return pinned

    def _pin_native(self, recipe: Recipe, platform: str) -> None:
        """So that `--locked` also works on a machine of that platform."""
        try:
            self._pin(recipe, Platforms(platform, platform))
            if specs := programs.wanted_specs(recipe):
                subdir = conda_subdir(platform)
                name = programs.lock_name(subdir)
                stored = self._stored.toolchains.get(name) if self._stored else None
                if stored is None or stored.specs != specs:
                    self._toolchains[name] = provision.pin_programs(specs, self._cache, subdir)
        except ToolchainError as error:
            cause = str(error).partition("\n")[0]
            self._cache.reporter.warn(
                f"the lock has no toolchain for an {platform} machine, so one must build once "
                f"without --locked. The reason: {cause}"
            )

    def _pin(self, recipe: Recipe, platforms: Platforms) -> LockedToolchain:
        cuda = self._plan.cuda
        name = provision.lock_name(recipe, cuda, platforms)
        stored = self._stored.toolchains.get(name) if self._stored else None
        specs = provision.wanted_specs(recipe, cuda, platforms)
        if stored is None or stored.specs != specs:
            if self.frozen:
                self._refuse([f"toolchains: {name} is not locked as {listing(specs)}"])
            stored = self._known.get(name, stored)
        self._toolchains[name] = provision.pin(recipe, cuda, stored, self._cache, platforms)
        return self._toolchains[name]

    @property
    def platforms(self) -> Platforms:
        return Platforms(self._plan.platform)

    def set_operators(self, schemas: tuple[str, ...]) -> None:
        self._schemas = schemas
        self._check()

    def lock(self) -> Lock:
        """As it would be saved now."""
        return self._updated(self._stored or Lock())

    def save(self) -> list[str]:
        """Returns what changed."""
        recipe = self._plan.recipe
        if not self._saves:
            return []
        # Read again: a build for another toolkit may have added its entry meanwhile.
        with self._cache.locked("locks", fingerprint(recipe.lock_path)):
            stored = load_lock(recipe)
            updated = self._updated(stored or Lock())
            changes = drift(stored, updated) if stored else ["written"]
            if changes:
                write_lock(recipe, updated)
        return changes

    def _updated(self, lock: Lock) -> Lock:
        plan = self._plan
        matched = [unit.source for unit in plan.units] + [u.source for u in plan.dropped_units]
        generators = plan.sources.generation.toolchains
        kept = {
            name: pinned
            for name, pinned in lock.toolchains.items()
            if generators or not name.startswith(GENERATE_PREFIX)
        }
        lock = replace(
            lock,
            source=plan.sources.fork.pin if plan.recipe.source.locked else {},
            sources={
                n: pin for n, pin in plan.sources.fork.pins.items() if plan.recipe.sources[n].locked
            },
            nested={utf8_name(path): commit for path, commit in plan.sources.fork.nested.items()},
            patches={utf8_name(patch.name): patch.sha256 for patch in plan.patches},
            units=tuple(sorted(set(map(utf8_name, matched)))),
            toolchains={**kept, **generators, **self._toolchains},
        )
        if self._schemas is None:
            return lock
        return lock.with_operators(self._variant(), self._schemas)

    def _variant(self) -> str:
        """Names the choices that could have changed which operators there are."""
        plan = self._plan
        choices = [
            f"{'-' if feature.default else '+'}{name}"
            for name, feature in sorted(plan.recipe.features.items())
            if feature.default != (name in plan.features)
        ]
        own_choice = plan.requested_by != BY_RECIPE or plan.cuda != default_cuda(plan.recipe)
        if own_choice and any(unit.feature is None for unit in plan.dropped_units):
            choices += [target.name for target in plan.archs] + [f"cuda-{plan.cuda}"]
        if plan.platform != X86_64:
            choices.append(plan.platform)
        return " ".join(choices) or DEFAULT_VARIANT

    def _check(self) -> None:
        if self.frozen and self._stored:
            self._refuse(drift(self._stored, self._updated(self._stored)))

    def _refuse(self, changes: list[str]) -> None:
        if changes:
            lines = "".join(f"  {change}\n" for change in first_lines(changes, 20))
            raise LockDriftError(
                f"the build differs from {self._plan.recipe.lock_path}:\n{lines}"
                "Build without --locked to update the lock, then review and commit it."
            )
