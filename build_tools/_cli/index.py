"""Add wheels and smoke reports to a static package index."""

import argparse
from pathlib import Path

import build_tools
from build_tools._cli.output import print_json, section, show
from build_tools._cli.reporters import make_reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "wheels", metavar="DIR", nargs="?", help="where they are (default: wheels/)"
    )
    parser.add_argument(
        "--out", metavar="DIR", help="the index's folder (default: index/ in there)"
    )


def run(arguments: argparse.Namespace) -> int:
    wheels = arguments.wheels or Path(arguments.workspace, "wheels")
    result = build_tools.index(wheels, arguments.out, reporter=make_reporter())
    if arguments.json:
        print_json(result.as_json())
        return 0
    show(str(result.folder / "index.html"))
    for variant, files in result.variants.items():
        show(
            "\n".join(
                section(variant, (f"{name}{' (new)' * (name in result.added)}" for name in files))
            )
        )
    return 0
