"""What the PEP 517 backend does in the folder that an installer runs it in."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._cli.arguments import add_jobs_option, add_plan_options, plan_options
from build_tools._cli.reporters import LineReporter
from build_tools._commands.build.build import build_planned
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import prepare
from build_tools._commands.publish.sdist import MANIFEST, planned_from_sdist, sdist
from build_tools._patches.apply import require_unblocked
from build_tools._recipe.load import load_recipe
from build_tools._recipe.model import Recipe
from build_tools._util.errors import InputError

Settings = Mapping[str, str | Sequence[str]]


def wheel_here(folder: Path, settings: Settings) -> Path:
    options, jobs = _options(settings)
    reporter = LineReporter()
    if Path(MANIFEST).exists():
        planned = planned_from_sdist(Path.cwd(), options, reporter)
    else:
        planned = prepare(_recipe_here(), options, reporter)
    require_unblocked(planned.plan.patches)
    keeper = LockKeeper(planned.plan, frozen=False, cache=options.open_cache(reporter), saves=False)
    # An installer unpacks an sdist somewhere new each time, so its objects would never be reused.
    is_kept = planned.pristine is not None
    return build_planned(
        planned, keeper, options, folder, jobs, reporter, keeps_objects=is_kept
    ).wheel


def sdist_here(folder: Path, settings: Settings) -> Path:
    return sdist(_recipe_here(), _options(settings)[0], out=folder, reporter=LineReporter())


def _recipe_here() -> Recipe:
    here = Path.cwd()
    if here.parent.name != "kernels":
        raise InputError(f"{here} is not a recipe's folder, kernels/NAME, in its workspace")
    return load_recipe(here.name, here.parent.parent)


def _options(settings: Settings) -> tuple[Options, int | None]:
    parser = argparse.ArgumentParser(prog="config settings", allow_abbrev=False)
    add_plan_options(parser)
    add_jobs_option(parser)
    words = [
        f"--{name.lstrip('-')}" + (f"={value}" if value and name.lstrip("-") != "offline" else "")
        for name, values in settings.items()
        for value in ([values] if isinstance(values, str) else values)
    ]
    arguments = parser.parse_args(words)
    # An installer refuses a wheel whose version is not its sdist's.
    return replace(plan_options(arguments), label="never"), arguments.jobs
