"""Parses the command line, runs one command and turns its failure into an exit code."""

import errno
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from build_tools._cli.arguments import Arguments, Parser, add_command
from build_tools._cli.output import LogHandler, Output, print_json, say, show, verbose_log
from build_tools._util import KernelWheelsError
from build_tools._version import __version__

# Each is a module of this package, with `add_arguments`, `run`, and its help as the docstring.
_COMMANDS = (
    *("add", "build", "develop", "plan", "bump", "patch", "audit", "smoke", "rebuild"),
    *(
        "matrix",
        "workflows",
        "index",
        "install",
        "sdist",
        "cache",
        "doctor",
        "schema",
        "completion",
    ),
)
_INTERRUPTED = 130


def make_parser() -> Parser:
    parser = Parser(
        prog="kernel-wheels",
        description="Turn a vendored kernel fork into one wheel for every Python and torch.",
        epilog="Exit codes: 0 success, 1 a build or check failed, 2 bad input, "
        "3 a tool or device is missing.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    workspace = "the workspace: the folder that contains kernels/ (default: .)"
    parser.option("-C", "DIR", workspace, dest="workspace", default=".")
    parser.common_flags()
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = importlib.import_module(f"build_tools._cli.{name}")
        command = add_command(commands, name, module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # a large fork is millions of objects, and few are in cycles
    logging.lastResort = LogHandler(logging.WARNING)
    parser = make_parser()
    if "_ARGCOMPLETE" in os.environ:  # a shell asks for completions; this prints them and exits
        import argcomplete

        argcomplete.autocomplete(parser)
    arguments = parser.parse_args(argv, Arguments())
    try:
        with verbose_log(arguments.verbose):
            output: Output = arguments.run(arguments)
        if arguments.json:
            print_json(output.json)
        elif text := "\n".join(output.lines):
            show(text)
        sys.stdout.flush()
    except KernelWheelsError as error:
        return _fail(error, arguments.json)
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = ". The disk is full. Free some space; the next run resumes." if full else ""
        return _fail(KernelWheelsError(f"{error}{advice}"), arguments.json)
    except KeyboardInterrupt:
        say("interrupted; the next run resumes")
        return _INTERRUPTED
    return output.exit_code


def _fail(error: KernelWheelsError, as_json: bool) -> int:
    say(f"error: {error}")
    if as_json:
        print_json({"ok": False, "error": str(error), "exit_code": error.exit_code})
    return error.exit_code
