"""Show what a build would compile, and why. This needs no toolchain."""

import shlex
from collections.abc import Iterable, Iterator

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output, section
from build_tools._util import counted, listing


def add_arguments(parser: Parser) -> None:
    parser.recipe_name("a folder under kernels/")
    parser.plan_options()
    parser.platform_option()


def run(arguments: Arguments) -> Output:
    plan = build_tools.plan(arguments.recipe(), arguments.options(), reporter=arguments.reporter)
    return Output(plan.as_json(), _lines(plan))


def _lines(plan: "build_tools.Plan") -> Iterator[str]:
    recipe, fork = plan.recipe, plan.sources.fork
    toolkit = f"CUDA {plan.cuda}, {plan.policy} policy" if plan.cuda else recipe.library.backend
    yield f"{recipe.name}: {recipe.wheel.name} {plan.variant.version} ({toolkit})"
    yield from section("Platform", [plan.platform])
    nested = (f"nested {path} at {commit}" for path, commit in fork.nested.items())
    yield from section("Source", [*map(" ".join, fork.pin.items()), *nested])
    for name, pin in fork.pins.items():
        place = f"at {recipe.sources[name].at}" if recipe.sources[name].at else f"as @{name}/"
        yield from section(f"Source {name}, {place}", map(" ".join, pin.items()))
    yield from section("Patches", (f"{p.name}: {p.status}: {p.detail}" for p in plan.patches))
    generated = (
        f"{shlex.join(step.run)}: {listing(step.files, 4) or 'it changes no file'}"
        for step in plan.sources.generation.steps
    )
    yield from section("Generated", generated)
    features = (
        f"{name}: {'on' if name in plan.features else 'off'}. {feature.description}".strip()
        for name, feature in recipe.features.items()
    )
    yield from section("Features", features)
    if plan.requested:
        asked = f"asked for by {plan.requested_by}: {listing(plan.requested, 99)}"
        dropped = [f"not built: {item.arch}: {item.reason}" for item in plan.dropped_archs]
        yield from section("Archs", [asked, f"built: {listing(plan.archs, 99)}", *dropped])
    yield from section("Runs on", _device_lines(plan))
    yield from section("Compiled", _grouped((_why(unit), unit.source) for unit in plan.units))
    left_out = ((f": {unit.reason}", unit.source) for unit in plan.dropped_units)
    yield from section("Left out", _grouped(left_out))
    yield from section("Kernel tables", _table_lines(plan))
    if plan.op_package:
        commands = (" ".join(map(_quoted, words)) for words in plan.op_package.commands)
        yield from section("Op package (run after the toolkit's set-up script)", commands)
    yield from section("Notes", plan.notes)
    if not plan.ok:
        yield "\nA build would stop: update or delete the patches that do not apply."


def _table_lines(plan: "build_tools.Plan") -> Iterator[str]:
    for table in plan.tables:
        owner = "the fork's" if table.from_fork else "the recipe's"
        rows = counted(len(table.rows), "row")
        yield f"{table.name} for {table.arch}: {rows} in {owner} {table.origin}"


def _quoted(word: str) -> str:
    """Double quotes, so that variables still expand. A recipe's words have no shell syntax."""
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
