"""CI jobs: one build for each distinct wheel, and one smoke test for each of its archs."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from build_tools._backends import backend_of
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import prepare
from build_tools._patches.apply import require_unblocked
from build_tools._plan.model import Plan
from build_tools._recipe.load import load_recipe, recipe_names
from build_tools._recipe.model import Recipe, VariantSettings
from build_tools._recipe.submodule import top_level
from build_tools._sources.git_remote import absolute_url, is_local
from build_tools._util.errors import FetchError, InputError
from build_tools._util.git import git, try_git
from build_tools._util.reporter import Reporter

HOSTED_RUNNER = "ubuntu-latest"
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


@dataclass(frozen=True)
class SmokeJob:
    name: str
    build: str
    arch: str
    runner: str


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
    """`runners` has the labels that exist; None assumes all. `options` only steer fetching."""
    recipes = [load_recipe(name, workspace) for name in names or recipe_names(workspace)]
    if changed_since is not None:
        changed = _changed_paths(Path(workspace).resolve(), changed_since)
        recipes = [recipe for recipe in recipes if _is_touched(recipe, changed)]
    jobs: dict[str, BuildJob] = {}
    owners: dict[tuple[str, str], str] = {}
    for recipe in recipes:
        for plan, arguments in _variants(recipe, options or Options(), reporter or Reporter()):
            job = _build_job(plan, arguments)
            jobs.setdefault(job.name, job)
            if (
                owners.setdefault((recipe.wheel.name.lower(), job.version), recipe.name)
                != recipe.name
            ):
                other = owners[recipe.wheel.name.lower(), job.version]
                raise InputError(
                    f"{other} and {recipe.name} would both build {recipe.wheel.name} {job.version}"
                )

    def has_runner(job: BuildJob | SmokeJob) -> bool:
        return runners is None or job.runner in (HOSTED_RUNNER, *runners)

    builds = tuple(filter(has_runner, jobs.values()))
    smokes = [job for build in builds for job in _smoke_jobs(build)]
    result = Matrix(
        builds,
        tuple(filter(has_runner, smokes)),
        tuple(job for listed in (jobs.values(), smokes) for job in listed if not has_runner(job)),
    )
    if max(len(result.builds), len(result.smokes)) > _MOST_JOBS:
        raise InputError(
            f"that is over the limit of {_MOST_JOBS} jobs of a kind. Name fewer recipes."
        )
    return result


def _variants(
    recipe: Recipe, given: Options, reporter: Reporter
) -> Iterator[tuple[Plan, list[str]]]:
    base = Options(label="always", offline=given.offline, cache=given.cache)
    for index, variant in enumerate((VariantSettings(), *recipe.variants)):
        features = dict.fromkeys(variant.features, True) | dict.fromkeys(variant.without, False)
        options = replace(
            base, arch=",".join(variant.archs) or None, cuda=variant.cuda, features=features
        )
        if variant.policy:
            options = replace(options, policy="family" if variant.policy == "family" else "native")
        try:
            plan = prepare(recipe, options, reporter, environment={}).plan
        except InputError as error:
            raise InputError(
                f"{recipe.path}: variants[{index - 1}]: {error}" if index else str(error)
            ) from error
        require_unblocked(plan.patches)
        chosen = {"arch": options.arch, "cuda": variant.cuda, "policy": variant.policy}
        arguments = [f"--{name}={value}" for name, value in chosen.items() if value]
        arguments += [f"--{'' if on else 'no-'}feature={name}" for name, on in features.items()]
        yield plan, [*arguments, "--label=always", "--locked"]


def _build_job(plan: Plan, arguments: Sequence[str]) -> BuildJob:
    recipe = plan.recipe
    return BuildJob(
        name=f"{recipe.name}-{plan.variant.name}",
        recipe=recipe.name,
        version=plan.variant.version,
        archs=tuple(target.name for target in plan.archs),
        arguments=tuple(arguments),
        runner=backend_of(recipe).packaging.build_runner or HOSTED_RUNNER,
    )


def _smoke_jobs(build: BuildJob) -> Iterator[SmokeJob]:
    """PTX beside machine code of its own capability never runs on that GPU, so it gets no job."""
    for arch in build.archs or ("cpu",):
        machine = arch.replace("compute_", "sm_").partition(":")[0]
        if arch.startswith("compute_") and any(
            a.rstrip("af") == machine.rstrip("af") for a in build.archs
        ):
            continue
        runner = machine.rstrip("af") if machine.startswith("sm_") else machine
        name = f"{build.name}-on-{arch.replace(':', '_')}"
        yield SmokeJob(name, build.name, arch, HOSTED_RUNNER if arch == "cpu" else runner)


def _changed_paths(workspace: Path, revision: str) -> list[Path]:
    """Since this branch left `revision`, with what is not committed yet."""
    try:
        top = top_level(workspace)
    except FetchError as error:
        raise InputError(f"--changed-since: {workspace} is not in a git repository") from error
    base = try_git(top, "merge-base", "--end-of-options", revision, "HEAD").stdout.decode().strip()
    if not base:
        raise InputError(
            f"--changed-since: {revision!r} is unknown here, or shares no commit with HEAD. "
            "A shallow clone needs `git fetch --unshallow`."
        )
    names = git(
        top, "diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=dirty", base, "--"
    )
    names += git(top, "ls-files", "-z", "--others", "--exclude-standard")
    return [top / name for name in names.split("\0")[:-1]]


def _is_touched(recipe: Recipe, changed: Sequence[Path]) -> bool:
    source, wheel = recipe.source, recipe.wheel
    local = source.git if source.git and is_local(source.git) else None
    others = (
        absolute_url(path, recipe.folder)
        for path in (source.path, local, wheel.smoke, wheel.fakes)
        if path
    )
    places = [recipe.folder, recipe.patch_folder, _TOOL, *(Path(path).resolve() for path in others)]
    return any(
        path.is_relative_to(place) or place.is_relative_to(path)
        for path in changed
        for place in places
    )
