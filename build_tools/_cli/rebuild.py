"""Build a wheel again from its own record, and compare the bytes."""

import argparse

import build_tools
from build_tools._cli.arguments import add_fetch_options, add_jobs_option, fetch_options
from build_tools._cli.output import print_json, section, show
from build_tools._cli.reporters import make_reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheel", metavar="WHEEL", help="a wheel that kernel-wheels built")
    parser.add_argument("--source", metavar="PLACE", help="the fork's folder or repository")
    parser.add_argument("--out", metavar="DIR", help="keep the rebuilt wheel there")
    add_fetch_options(parser)
    add_jobs_option(parser)


def run(arguments: argparse.Namespace) -> int:
    result = build_tools.rebuild(
        arguments.wheel,
        fetch_options(arguments),
        source=arguments.source,
        out=arguments.out,
        jobs=arguments.jobs,
        reporter=make_reporter(),
    )
    if arguments.json:
        print_json(result.as_json())
    elif result.ok:
        show(f"The same bytes: sha256 {result.sha256}")
    else:
        heading = f"Other bytes: sha256 {result.rebuilt_sha256}, not {result.sha256}"
        show(
            "\n".join(
                [heading, *section("Differing", result.differing), *section("Hints", result.hints)]
            )
        )
    return 0 if result.ok else 1
