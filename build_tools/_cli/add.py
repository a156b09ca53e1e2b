"""Write a recipe for a fork, from its own build. This runs the fork's setup.py or CMake files."""

import argparse
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence

import build_tools
from build_tools._cli.arguments import add_fetch_options
from build_tools._cli.output import print_json, section, show
from build_tools._cli.reporters import make_reporter
from build_tools._util.text import counted, listing

_MOST_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the new folder under kernels/")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--git", metavar="URL", help="a repository; needs --pin")
    source.add_argument("--pypi", metavar="NAME==V", help="an sdist on the package index")
    source.add_argument("--path", metavar="DIR", help="a folder on this machine")
    parser.add_argument("--pin", metavar="REV", help="a commit, tag, branch or `latest`")
    parser.add_argument("--submodule", action="store_true", help="also add it as a git submodule")
    for option, metavar, meaning in (
        ("--env", "NAME=VALUE", "a variable for setup.py, or an option for CMake"),
        ("--module", "MODULE", "take only this extension module"),
        ("--exclude", "GLOB", "leave out files, folders or submodules"),
        ("--arch", "LIST", "targets, in place of the fork's own"),
    ):
        parser.add_argument(
            option, metavar=metavar, action="append", default=[], help=f"{meaning}; may be repeated"
        )
    parser.add_argument("--compile-commands", metavar="FILE", help="CMake's compile_commands.json")
    parser.add_argument(
        "--backend",
        choices=("cuda", "rocm", "cpu"),
        default="cuda",
        help="what the fork is told that this machine has",
    )
    parser.add_argument("--cuda", metavar="X.Y", help="the CUDA toolkit's version")
    parser.add_argument(
        "--abi",
        choices=("auto", "stable", "libtorch"),
        default="auto",
        help="auto is stable, unless the fork uses what that lacks",
    )
    parser.add_argument(
        "--torch", metavar="VERSION", help="the oldest torch; for libtorch, the one"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="print the recipe, and write nothing"
    )
    add_fetch_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if bare := [item for item in arguments.env if "=" not in item]:
        raise build_tools.InputError(f"--env: {bare[0]!r} must be NAME=VALUE")
    given = {name: getattr(arguments, name) for name in vars(build_tools.AddOptions())}
    given["env"] = dict(item.split("=", 1) for item in arguments.env)
    choices = build_tools.AddOptions(**given)
    options = build_tools.Options(
        arch=",".join(arguments.arch) or None,
        cuda=arguments.cuda,
        offline=arguments.offline,
        cache=arguments.cache,
    )
    report = build_tools.add(
        arguments.name, choices, options, workspace=arguments.workspace, reporter=make_reporter()
    )
    if arguments.json:
        print_json(report.as_json())
    else:
        show("\n".join(_lines(report)))
    return 0 if report.ok else 1


def _lines(report: "build_tools.AddReport") -> Iterator[str]:
    plan, recipe = report.plan, report.plan.recipe
    if not report.written:
        yield report.text
    targets = f" for {listing(plan.archs, 12)}" if plan.archs else ""
    units = counted(len(plan.units), "unit")
    yield f"{recipe.name}: {listing(recipe.modules)}, from {units}{targets}"
    yield f"  {recipe.library.abi} ABI: {recipe.torch_requirement}"
    for title, needs_python in (
        ("In the way of the stable ABI", False),
        ("In the way of either ABI; a patch must take these out", True),
    ):
        found = [str(o) for o in report.obstacles if o.needs_python == needs_python]
        yield from section(title, _shortened(found))
    yield from section("Sources that the fork's own build does not use", _by_folder(report.unused))
    switches = [
        name if value is None else f"{name} (set)" for name, value in report.switches.items()
    ]
    yield from section("Switches that it read, for --env", _shortened(switches))
    yield from section("Notes", report.notes)
    yield from section(
        "Written", (str(path.relative_to(recipe.workspace)) for path in report.written)
    )
    if report.written and report.ok:
        yield f"\nNothing is compiled yet. Next: kernel-wheels build {recipe.name}"


def _shortened(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_SHOWN} more, which --json lists"]
    return [*lines[:_MOST_SHOWN], *more * (len(lines) > _MOST_SHOWN)]


def _by_folder(paths: Sequence[str]) -> list[str]:
    """Files where they are few, and otherwise the deepest folders that fit."""
    for depth in range(max((path.count("/") for path in paths), default=0) + 1, 0, -1):
        groups = Counter("/".join(path.split("/")[:depth]) for path in paths)
        if len(groups) <= _MOST_SHOWN:
            break
    lone = {"/".join(path.split("/")[:depth]): path for path in paths}
    return _shortened(
        [
            lone[top] if count == 1 else f"{posixpath.join(top, '')} ({count} files)"
            for top, count in groups.items()
        ]
    )
