"""Pack a recipe, its patched fork and this tool into a source package."""

import argparse

import build_tools
from build_tools._cli.arguments import (
    add_fetch_options,
    add_optional_name,
    fetch_options,
    named_recipe,
)
from build_tools._cli.output import print_json, show
from build_tools._cli.reporters import make_reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_optional_name(parser)
    parser.add_argument("--out", metavar="DIR", help="where it goes (default: wheels/)")
    add_fetch_options(parser)


def run(arguments: argparse.Namespace) -> int:
    recipe, options = named_recipe(arguments), fetch_options(arguments)
    path = build_tools.sdist(recipe, options, out=arguments.out, reporter=make_reporter())
    if arguments.json:
        print_json({"ok": True, "sdist": str(path)})
    else:
        show(str(path))
    return 0
