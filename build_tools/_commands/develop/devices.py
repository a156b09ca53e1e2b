"""Chooses the archs for the devices of this machine."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._backends.parse import parse_targets
from build_tools._commands.install.machine import Machine, ask_machine
from build_tools._commands.options import Options
from build_tools._commands.publish.catalog import Needs
from build_tools._plan.request import default_cuda, recipe_targets
from build_tools._recipe.model import Recipe
from build_tools._util import InputError, Reporter, listing
from build_tools._util.files import fingerprint, read_checked_json, write_checked_json


def archs_of_machine(
    recipe: Recipe,
    options: Options,
    python: str,
    environment: Mapping[str, str],
    cache_file: Path,
    reporter: Reporter,
) -> str | None:
    """As `--arch` takes them. The devices are cached, since torch takes seconds to import."""
    library = recipe.library
    if options.arch is not None or library.backend == "cpu" or not library.device_code:
        return None
    wheel = _wheel_without_code(recipe, options)
    cache_file = cache_file.with_stem(fingerprint(cache_file.stem, wheel))
    machine: Machine = read_checked_json(cache_file) or ask_machine(python, [wheel], environment)
    devices = [device for verdict in machine["verdicts"] for device in verdict["devices"]]
    if machine["torch"]:
        write_checked_json(cache_file, machine)
    if not devices:
        problems = (verdict["problem"] for verdict in machine["verdicts"])
        why = machine["why_no_torch"] or next(problems, None) or "torch finds none"
        reporter.note(f"no device to build for, so the archs are as in `build`: {why}")
        return None
    archs = list(dict.fromkeys(archs_for(recipe, [device["capability"] for device in devices])))
    reporter.note(
        f"{listing(archs)} for this machine's {listing(sorted({d['name'] for d in devices}))}"
    )
    return ",".join(archs)


def archs_for(recipe: Recipe, capabilities: Sequence[str]) -> Iterator[str]:
    """The code that each device would run from the recipe's wheel, or else its own target."""
    targets = backend_of(recipe).targets
    listed = targets.merged(recipe_targets(recipe, recipe.library.archs, "library.archs"))
    for capability in capabilities:
        try:
            device = parse_targets(capability, recipe.library.backend)[0]
        except InputError as error:
            raise InputError(f"this machine's device is not known: {error} Give --arch.") from error
        compiled = (target for target in listed if not target.name.startswith("compute_"))
        usable = [target for target in compiled if targets.runs_on(target.name, device)]
        yield (usable[-1] if usable else device).name


def _wheel_without_code(recipe: Recipe, options: Options) -> Needs:
    """It still makes the loader describe each device."""
    return Needs(
        wheel=recipe.wheel.name,
        version=recipe.wheel.version,
        backend=recipe.library.backend,
        abi="stable",
        torch=recipe.wheel.torch,
        torch_build=None,
        cuda=options.cuda or default_cuda(recipe),
        compression=[],
        features={},
        archs=[],
        runs_on={},
        soc_patterns={},
        needed_libraries=[],
        units=[],
    )
