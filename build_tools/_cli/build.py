"""Build recipes into wheels."""

import argparse

import build_tools
from build_tools._cli.arguments import add_jobs_option, add_plan_options, plan_options
from build_tools._cli.output import print_json, show
from build_tools._cli.reporters import make_reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="+", help="a folder under kernels/")
    add_plan_options(parser)
    parser.add_argument("--out", metavar="DIR", help="where wheels go (default: wheels/)")
    parser.add_argument("--locked", action="store_true", help="refuse any drift from the lock")
    parser.add_argument("--timings", action="store_true", help="write a timeline beside the wheel")
    add_jobs_option(parser)


def run(arguments: argparse.Namespace) -> int:
    # All are read first, so that a slip in the last does not wait for the first to compile.
    recipes = [build_tools.load_recipe(name, arguments.workspace) for name in arguments.names]
    options, reporter = plan_options(arguments), make_reporter()
    results = []
    for recipe in recipes:
        result = build_tools.build(
            recipe,
            options,
            out=arguments.out,
            locked=arguments.locked,
            jobs=arguments.jobs,
            timings=arguments.timings,
            reporter=reporter,
        )
        results.append(result.as_json())
        if not arguments.json:
            show(str(result.wheel))
    if arguments.json:
        print_json({"ok": True, "wheels": results})
    return 0
