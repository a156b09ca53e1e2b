"""Run a wheel's smoke cases on this machine's devices."""

import argparse

import build_tools
from build_tools._cli.output import print_json, show
from build_tools._cli.reporters import make_reporter
from build_tools._selftest.settings import add_smoke_options, smoke_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheel", metavar="WHEEL", help="a wheel that kernel-wheels built")
    add_smoke_options(parser)
    parser.add_argument("--compare", metavar="OLD", help="also time it against this older wheel")
    parser.add_argument(
        "--threshold",
        metavar="PERCENT",
        type=float,
        help="with --compare, how much slower a case may get (default: 3)",
    )


def run(arguments: argparse.Namespace) -> int:
    from build_tools._selftest.junit import as_junit
    from build_tools._selftest.table import as_table
    from build_tools._util.files import require_writable_file, write_whole

    if arguments.threshold is not None and arguments.compare is None:
        raise build_tools.InputError("--threshold needs --compare")
    if arguments.junit:
        require_writable_file(arguments.junit, "the JUnit file")
    report = build_tools.smoke(
        arguments.wheel,
        smoke_options(arguments),
        compare=arguments.compare,
        reporter=make_reporter(),
        **({} if arguments.threshold is None else {"threshold": arguments.threshold}),
    )
    if arguments.json:
        print_json(report.as_json())
    else:
        show(as_table(report))
    if arguments.junit:
        write_whole(arguments.junit, as_junit(report))
    return report.exit_code
