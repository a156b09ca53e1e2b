"""What the PEP 517 backend does in the folder that an installer runs it in."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._cli.arguments import Arguments, Parser, places_by_source
from build_tools._cli.output import verbose_log
from build_tools._cli.reporters import LineReporter
from build_tools._commands.build.build import build_planned
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.develop.develop import refresh
from build_tools._commands.develop.editable import write_editable
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import prepare
from build_tools._commands.publish.sdist import MANIFEST, planned_from_sdist, sdist
from build_tools._patches.apply import require_unblocked
from build_tools._recipe.load import load_recipe
from build_tools._recipe.model import Recipe
from build_tools._util import InputError, KernelWheelsError

Hook = Callable[[Path, Options, Arguments], Path]


def run(hook: Hook, folder: Path, settings: Mapping[str, str | Sequence[str]]) -> str:
    """Returns the name of the file that `hook` wrote into `folder`."""
    parser = Parser(prog="config settings")
    parser.plan_options()
    parser.jobs_option()
    if hook is editable_here:
        parser.develop_options()
    else:
        parser.platform_option()
    parser.switch("--verbose", "show each command and decision")
    words = []
    for name, values in settings.items():
        flag = f"--{name.lstrip('-')}"
        for value in [values] if isinstance(values, str) else values:
            if flag not in ("--offline", "--verbose", "--debug"):
                words.append(f"{flag}={value}" if value else flag)
            elif value.lower() not in ("0", "false", "no", "off"):
                words.append(flag)
    arguments = parser.parse_args(words, Arguments())
    try:
        # An installer refuses a wheel whose version differs from that of its sdist.
        options = replace(arguments.options(), label="never")
        with verbose_log(arguments.verbose):
            return hook(folder.resolve(), options, arguments).name
    except KernelWheelsError as error:
        raise SystemExit(f"error: {error}") from None


def wheel_here(folder: Path, options: Options, arguments: Arguments) -> Path:
    reporter = LineReporter()
    if Path(MANIFEST).exists():
        planned = planned_from_sdist(Path.cwd(), options, reporter)
    else:
        planned = prepare(_recipe_here(), options, reporter)
    require_unblocked(planned.plan.patches)
    keeper = LockKeeper(planned.plan, frozen=False, cache=options.open_cache(reporter), saves=False)
    # An installer unpacks an sdist somewhere new each time, so its objects would never be reused.
    is_kept = planned.pristine is not None
    return build_planned(planned, keeper, options, folder, arguments.jobs, reporter, is_kept).wheel


def editable_here(folder: Path, options: Options, arguments: Arguments) -> Path:
    # pip hides the user's own packages, and so torch, from the Python that builds.
    hiding = ("PYTHONPATH", "PYTHONNOUSERSITE")
    environment = {name: text for name, text in os.environ.items() if name not in hiding}
    recipe, places = _recipe_here(), places_by_source(arguments.source)
    choices = (arguments.debug, sys.executable, arguments.jobs, LineReporter(), environment)
    return write_editable(recipe, refresh(recipe, options, places, *choices).site, folder)


def sdist_here(folder: Path, options: Options, arguments: Arguments) -> Path:
    return sdist(_recipe_here(), options, out=folder, reporter=LineReporter())


def _recipe_here() -> Recipe:
    here = Path.cwd()
    if here.parent.name != "kernels":
        raise InputError(f"{here} is not a recipe's folder. Install from WORKSPACE/kernels/NAME.")
    return load_recipe(here.name, here.parent.parent)
