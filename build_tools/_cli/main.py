"""Parses the command line, runs one command and turns its failure into an exit code."""

import argparse
import errno
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from build_tools._cli import (
    add,
    audit,
    build,
    bump,
    cache,
    doctor,
    index,
    matrix,
    patch,
    plan,
    rebuild,
    sdist,
    smoke,
)
from build_tools._cli.arguments import add_json_option
from build_tools._cli.output import LogHandler, print_json, printable, say
from build_tools._util.errors import KernelWheelsError
from build_tools._version import __version__

_COMMANDS = {
    "add": add,
    "build": build,
    "plan": plan,
    "bump": bump,
    "patch": patch,
    "audit": audit,
    "smoke": smoke,
    "rebuild": rebuild,
    "matrix": matrix,
    "index": index,
    "sdist": sdist,
    "cache": cache,
    "doctor": doctor,
}
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it quotes the arguments, and a URL may be one


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="kernel-wheels",
        description="Turn a vendored kernel fork into one wheel for every Python and torch.",
        epilog="Exit codes: 0 done, 1 a build or check failed, 2 bad input, "
        "3 a tool or device is missing.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument(
        "-C", dest="workspace", default=".", help="the folder that holds kernels/ (default: .)"
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        add_json_option(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    logging.lastResort = LogHandler(logging.WARNING)
    arguments = make_parser().parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except KernelWheelsError as error:
        return _fail(error, arguments.json)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = ". The disk is full. Free some space; the next run resumes." if full else ""
        return _fail(KernelWheelsError(f"{error}{advice}"), arguments.json)
    except KeyboardInterrupt:
        say("interrupted; the next run resumes")
        return _INTERRUPTED
    return status


def _fail(error: KernelWheelsError, as_json: bool) -> int:
    say(f"error: {error}")
    if as_json:
        print_json({"ok": False, "error": str(error), "exit_code": error.exit_code})
    return error.exit_code
