"""Write a recipe for a fork, from its own build. This runs the fork's setup.py or CMake files."""

from collections import Counter
from collections.abc import Iterator, Sequence

import build_tools
from build_tools._cli.arguments import Arguments, Parser, variables
from build_tools._cli.output import Output, section
from build_tools._toolchains.diagnostics import shortened
from build_tools._util import counted, first_lines, listing

_MOST_SHOWN = 20


def add_arguments(parser: Parser) -> None:
    parser.option("name", "NAME", "the new folder under kernels/")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--git", metavar="URL", help="a repository; needs --pin")
    source.add_argument("--pypi", metavar="NAME==V", help="an sdist on the package index")
    source.add_argument("--path", metavar="DIR", help="a folder on this machine")
    parser.option("--pin", "REV", "a commit, tag, branch or `latest`")
    parser.switch("--submodule", "also add the repository as a git submodule")
    parser.repeated("--env", "NAME=VALUE", "a variable for setup.py, or an option for CMake")
    parser.repeated("--module", "MODULE", "take only this extension module")
    parser.repeated("--exclude", "GLOB", "leave out files, folders or submodules")
    parser.repeated("--arch", "LIST", "targets to use instead of the fork's own")
    parser.option("--compile-commands", "FILE", "read this compile_commands.json; do not run CMake")
    parser.choice("--backend", ("cuda", "rocm", "cpu"), "the backend that the fork's build sees")
    parser.option("--cuda", "X.Y", "the CUDA toolkit's version")
    parser.choice("--abi", ("auto", "stable", "libtorch"), "auto uses stable if the fork allows it")
    parser.option("--torch", "VERSION", "the oldest torch, or with libtorch the exact one")
    parser.switch("--no-check", "do not run the compiler; the verdict is then `not checked`")
    toolchains = "check with pinned compilers from the cache, or with this machine's"
    parser.choice("--toolchain", ("auto", "provisioned", "system"), toolchains)
    parser.jobs_option()
    parser.switch("--dry-run", "print the recipe, and write nothing")
    parser.fetch_options()


def run(arguments: Arguments) -> Output:
    given = {name: getattr(arguments, name) for name in vars(build_tools.AddOptions())}
    given["env"] = variables(arguments.env)
    choices, options = build_tools.AddOptions(**given), arguments.options()
    report = build_tools.add(
        arguments.name, choices, options, workspace=arguments.workspace, reporter=arguments.reporter
    )
    return Output(report.as_json(), _lines(report))


def _lines(report: "build_tools.AddReport") -> Iterator[str]:
    plan, recipe = report.plan, report.plan.recipe
    if not report.written:
        yield report.text
    targets = f" for {listing(plan.archs, 12)}" if plan.archs else ""
    units = counted(len(plan.units), "unit")
    yield f"{recipe.name}: {listing(recipe.modules)}, from {units}{targets}"
    yield f"  {recipe.library.abi} ABI: {recipe.torch_requirement}"
    yield f"  {report.verdict.status}: {report.verdict.reason}"
    for title, needs_python in (
        ("APIs that the stable ABI lacks", False),
        ("APIs that neither ABI supports; remove them with a patch", True),
    ):
        found = [str(o) for o in report.obstacles if o.needs_python == needs_python]
        yield from section(title, _shortened(found))
    errors = report.verdict.errors
    missing = [f"{e.path}:{e.line}: {e.missing_header}" for e in errors if e.missing_header]
    yield from section("Missing headers", _shortened(missing))
    others = [shortened(str(error)) for error in errors if not error.missing_header]
    yield from section("The compiler's errors", _shortened(others))
    yield from section("Sources that the fork's own build does not use", _by_folder(report.unused))
    switches = [
        name if value is None else f"{name} (set)" for name, value in report.switches.items()
    ]
    yield from section("Variables that its build reads; set them with --env", _shortened(switches))
    yield from section("Notes", report.notes)
    written = (str(path.relative_to(recipe.workspace)) for path in report.written)
    yield from section("Written", written)
    if report.written and report.ok:
        yield f"\nNext: kernel-wheels build {recipe.name}"


def _shortened(lines: Sequence[str]) -> list[str]:
    return first_lines(lines, _MOST_SHOWN, ", which --json lists")


def _by_folder(paths: Sequence[str]) -> list[str]:
    """Lists the files if there are few, and otherwise the deepest folders that fit."""
    for depth in range(max((path.count("/") for path in paths), default=0) + 1, 0, -1):
        groups = Counter("/".join(path.split("/")[:depth]) for path in paths)
        if len(groups) <= _MOST_SHOWN:
            break
    lone = {"/".join(path.split("/")[:depth]): path for path in paths}
    lines = [lone[top] if n == 1 else f"{top}/ ({n} files)" for top, n in groups.items()]
    return _shortened(lines)
