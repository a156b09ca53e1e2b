"""CI jobs: one build for each distinct wheel, and one smoke test for each of its archs."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

from build_tools._backends import backend_of
from build_tools._build import provision
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import prepare
from build_tools._patches.apply import require_unblocked
from build_tools._plan.model import Plan
from build_tools._recipe.load import load_recipe, recipe_names
from build_tools._recipe.model import Recipe, VariantSettings
from build_tools._recipe.sources import RecipeSource, sources_of
from build_tools._recipe.submodule import top_level
from build_tools._sources.fetch import pinned_selection
from build_tools._sources.git_remote import absolute_url, is_local
from build_tools._toolchains.platforms import AARCH64, X86_64
from build_tools._util import FetchError, InputError, Reporter, listing, log
from build_tools._util.git import git, git_output

HOSTED_RUNNER = "ubuntu-latest"
_HOSTED_RUNNERS = {X86_64: HOSTED_RUNNER, AARCH64: "ubuntu-24.04-arm"}
_MOST_JOBS = 256  # in one GitHub matrix
_TOOL = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class BuildJob:
    name: str
    recipe: str
    version: str
    archs: tuple[str, ...]
    arguments: tuple[str, ...]  # for `build`, after the recipe's name
    runner: str
    platform: str = X86_64


@dataclass(frozen=True)
class SmokeJob:
    name: str
    build: str
    arch: str
    runner: str
    platform: str = X86_64


@dataclass(frozen=True)
class Matrix:
    builds: tuple[BuildJob, ...]
    smokes: tuple[SmokeJob, ...]
    no_runner: tuple[BuildJob | SmokeJob, ...]

    def as_json(self) -> dict[str, Any]:
        return {"ok": True, **asdict(self)}


def matrix(
    workspace: str | os.PathLike[str] = ".",
    names: Sequence[str] = (),
    options: Options | None = None,
    *,
    changed_since: str | None = None,
    runners: Collection[str] | None = None,
    reporter: Reporter | None = None,
) -> Matrix:
    """`runners` has the runner tags that exist; None means all.

    Only `offline` and `cache` of `options` apply.
    """
    recipes = [load_recipe(name, workspace) for name in names or recipe_names(workspace)]
    if changed_since is not None:
        changed = _changed_paths(Path(workspace).resolve(), changed_since)
        recipes = [recipe for recipe in recipes if _is_touched(recipe, changed)]
    jobs: dict[str, BuildJob] = {}
    owners: dict[str, str] = {}
    backends = {recipe.name: recipe.library.backend for recipe in recipes}
    for recipe in recipes:
        for plan, arguments in _variants(recipe, options or Options(), reporter or Reporter()):
            job = _build_job(plan, arguments)
            jobs.setdefault(job.name, job)
            wheel = f"{recipe.wheel.name.lower()} {job.version}{_suffix(job.platform)}"
            if owners.setdefault(wheel, recipe.name) != recipe.name:
                raise InputError(f"{owners[wheel]} and {recipe.name} would both build {wheel}")

    def has_runner(job: BuildJob | SmokeJob) -> bool:
        return runners is None or job.runner in (*_HOSTED_RUNNERS.values(), *runners)

    builds = tuple(filter(has_runner, jobs.values()))
    smokes = [job for build in builds for job in _smoke_jobs(build, backends[build.recipe])]
    runnable = tuple(filter(has_runner, smokes))
    if max(len(builds), len(runnable)) > _MOST_JOBS:
        raise InputError(f"the matrix is over the limit of {_MOST_JOBS} jobs. Name fewer recipes.")
    left_out = (job for listed in (jobs.values(), smokes) for job in listed if not has_runner(job))
    return Matrix(builds, runnable, tuple(left_out))


def _variants(
    recipe: Recipe, given: Options, reporter: Reporter
) -> Iterator[tuple[Plan, list[str]]]:
    base = Options(label="always", offline=given.offline, cache=given.cache)
    for index, variant in enumerate((VariantSettings(), *recipe.variants)):
        features = dict.fromkeys(variant.features, True) | dict.fromkeys(variant.without, False)
        options = replace(base, arch=",".join(variant.archs) or None, features=features)
        options = replace(options, cuda=variant.cuda, policy=cast(Any, variant.policy))
        options = replace(options, platform=cast(Any, variant.platform or X86_64))
        try:
            provision.require_backend_for(recipe, options.platform or X86_64)
            plan = prepare(recipe, options, reporter, environment={}).plan
        except InputError as error:
            where = f"{recipe.path}: variants[{index - 1}]: " if index else ""
            raise InputError(f"{where}{error}") from error
        require_unblocked(plan.patches)
        chosen = {"arch": options.arch, "cuda": variant.cuda, "policy": variant.policy}
        chosen["platform"] = variant.platform
        arguments = [f"--{name}={value}" for name, value in chosen.items() if value]
        arguments += [f"--{'' if on else 'no-'}feature={name}" for name, on in features.items()]
        yield plan, [*arguments, "--label=always", "--locked"]


def _build_job(plan: Plan, arguments: Sequence[str]) -> BuildJob:
    """A hosted runner cross-compiles. A vendor's own build system needs a native one."""
    recipe, suffix = plan.recipe, _suffix(plan.platform)
    own_runner = backend_of(recipe).packaging.build_runner
    return BuildJob(
        name=f"{recipe.name}-{plan.variant.name}{suffix}",
        recipe=recipe.name,
        version=plan.variant.version,
        archs=tuple(target.name for target in plan.archs),
        arguments=tuple(arguments),
        runner=own_runner + suffix if own_runner else HOSTED_RUNNER,
        platform=plan.platform,
    )


def _suffix(platform: str) -> str:
    """For the name of a job or the tag of a runner."""
    return "" if platform == X86_64 else f"-{platform}"


def _smoke_jobs(build: BuildJob, backend: str) -> Iterator[SmokeJob]:
    for arch in build.archs or (backend,):
        runner = arch.replace("compute_", "sm_").partition(":")[0]
        runner = runner.rstrip("af") if runner.startswith("sm_") else runner
        if arch.startswith("compute_") and runner in (other.rstrip("af") for other in build.archs):
            log.debug("no smoke job for %s, because that GPU runs the machine code instead", arch)
            continue
        name = f"{build.name}-on-{arch.replace(':', '_')}"
        platform = build.platform
        runner = _HOSTED_RUNNERS[platform] if arch == "cpu" else runner + _suffix(platform)
        yield SmokeJob(name, build.name, arch, runner, platform)


def _changed_paths(workspace: Path, revision: str) -> list[Path]:
    """The paths that changed since this branch left `revision`, including uncommitted changes."""
    try:
        top = top_level(workspace)
    except FetchError as error:
        raise InputError(f"--changed-since: {workspace} is not in a git repository") from error
    base = git_output(top, "merge-base", "--end-of-options", revision, "HEAD")
    if not base:
        raise InputError(
            f"--changed-since: {revision!r} is unknown here, or shares no commit with HEAD. "
            "A shallow clone needs `git fetch --unshallow`."
        )
    options = ("--name-only", "-z", "--no-renames", "--ignore-submodules=dirty")
    names = git(top, "diff", *options, base, "--")
    names += git(top, "ls-files", "-z", "--others", "--exclude-standard")
    return [top / name for name in names.split("\0")[:-1]]


def _is_touched(recipe: Recipe, changed: Sequence[Path]) -> bool:
    sources = [source.settings for source in sources_of(recipe)]
    local = (url for source in sources if (url := source.git or source.url) and is_local(url))
    others = filter(None, (*local, recipe.wheel.smoke, recipe.wheel.fakes))
    places = [recipe.folder, recipe.patch_folder, _TOOL]
    places += (Path(absolute_url(path, recipe.folder)).resolve() for path in others)
    touched = [c for c in changed for p in places if c.is_relative_to(p) or p.is_relative_to(c)]
    for source in (source for source in sources_of(recipe) if source.settings.path):
        touched += (path for path in changed if _is_in_folder(source, path))
    log.debug("changed inputs of %s: %s", recipe.name, listing(touched, 3) or "none")
    return bool(touched)


def _is_in_folder(source: RecipeSource, path: Path) -> bool:
    """An engine's own sources are a few folders of its repository, which `only` names."""
    root = Path(absolute_url(source.settings.path or "", source.recipe.folder)).resolve()
    if not path.is_relative_to(root):
        return root.is_relative_to(path)
    name, selection = path.relative_to(root).as_posix(), pinned_selection(source)
    return path == root or selection.takes(name) or (path.is_dir() and selection.enters(name))
