"""Show what a build would compile and why; needs no toolchain."""

import argparse
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import build_tools
from build_tools._cli.arguments import add_plan_options, plan_options
from build_tools._cli.output import print_json, section, show
from build_tools._cli.reporters import make_reporter
from build_tools._util.text import counted, listing

if TYPE_CHECKING:
    from build_tools._plan.model import KernelTable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a folder under kernels/")
    add_plan_options(parser)


def run(arguments: argparse.Namespace) -> int:
    recipe = build_tools.load_recipe(arguments.name, arguments.workspace)
    plan = build_tools.plan(recipe, plan_options(arguments), reporter=make_reporter())
    if arguments.json:
        print_json(plan.as_json())
    else:
        show("\n".join(_lines(plan)))
    return 0 if plan.ok else 1


def _lines(plan: "build_tools.Plan") -> Iterator[str]:
    recipe, fork = plan.recipe, plan.sources.fork
    toolkit = f"CUDA {plan.cuda}, {plan.policy} policy" if plan.cuda else recipe.library.backend
    yield f"{recipe.name}: {recipe.wheel.name} {plan.variant.version} ({toolkit})"
    yield from section(
        "Source",
        [f"{key} {value}" for key, value in fork.pin.items()]
        + [f"nested {path} at {commit}" for path, commit in fork.nested.items()],
    )
    yield from section("Patches", (f"{p.name}: {p.status}: {p.detail}" for p in plan.patches))
    yield from section(
        "Features",
        (
            f"{name}: {'on' if name in plan.features else 'off'}. {feature.description}".strip()
            for name, feature in recipe.features.items()
        ),
    )
    if plan.requested:
        asked = f"asked for by {plan.requested_by}: {listing(plan.requested, 99)}"
        dropped = [f"not built: {item.arch}: {item.reason}" for item in plan.dropped_archs]
        yield from section("Archs", [asked, f"built: {listing(plan.archs, 99)}", *dropped])
    yield from section("Runs on", _device_lines(plan))
    yield from section("Compiled", _grouped((_why(unit), unit.source) for unit in plan.units))
    yield from section(
        "Left out", _grouped((f": {u.reason}", u.source) for u in plan.dropped_units)
    )
    yield from section("Kernel tables", map(_table_line, plan.tables))
    if plan.op_package:
        commands = (" ".join(map(_quoted, words)) for words in plan.op_package.commands)
        yield from section("Op package, in the environment of CANN's own set-up script", commands)
    yield from section("Notes", plan.notes)
    if not plan.ok:
        yield "\nA build would stop: remake or delete the patches that do not apply."


def _table_line(table: "KernelTable") -> str:
    owner = "the fork's" if table.from_fork else "the recipe's"
    rows = counted(len(table.rows), "row")
    return f"{table.name} for {table.arch}: {rows} in {owner} {table.origin}"


def _quoted(word: str) -> str:
    """Variables stay variables; a recipe's own words hold no shell syntax."""
    return f'"{word}"' if set(word) & set("$; ") else word


def _device_lines(plan: "build_tools.Plan") -> Iterator[str]:
    total = sum(unit.language == "device" for unit in plan.units)
    for device in plan.devices:
        products = f" ({device.products})" if device.products else ""
        share = f", in {device.units} of {total} device units" if device.units < total else ""
        yield f"{device.device}{products} with {listing(device.archs)}{share}"


def _why(unit: "build_tools.Unit") -> str:
    return f" for {listing(unit.archs, 99)}: {unit.reason}" if unit.archs else f": {unit.reason}"


def _grouped(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for heading, source in pairs:
        groups.setdefault(heading, []).append(source)
    for heading, sources in groups.items():
        yield counted(len(sources), "unit") + heading
        yield from (f"  {source}" for source in sources)
