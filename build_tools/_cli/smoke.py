"""Run a wheel's smoke cases on this machine's devices."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output
from build_tools._selftest.settings import add_smoke_options, smoke_options


def add_arguments(parser: Parser) -> None:
    parser.option("wheel", "WHEEL", "a wheel that kernel-wheels built")
    add_smoke_options(parser)
    parser.option("--compare", "OLD", "also compare its speed with this older wheel")
    parser.option("--threshold", "PERCENT", "how much slower it may be (default: 3)", type=float)


def run(arguments: Arguments) -> Output:
    from build_tools._selftest.junit import as_junit
    from build_tools._selftest.table import as_table
    from build_tools._util.files import require_writable, write_whole

    if arguments.threshold is not None and arguments.compare is None:
        raise build_tools.InputError("--threshold needs --compare")
    if arguments.junit:
        if arguments.junit.is_dir():
            raise build_tools.InputError(f"--junit: {arguments.junit} is a folder, not a file")
        require_writable(arguments.junit.absolute().parent, "the JUnit file")
    report = build_tools.smoke(
        arguments.wheel,
        smoke_options(arguments),
        compare=arguments.compare,
        reporter=arguments.reporter,
        **({} if arguments.threshold is None else {"threshold": arguments.threshold}),
    )
    if arguments.junit:
        write_whole(arguments.junit, as_junit(report))
    return Output(report.as_json(), [as_table(report)], report.exit_code)
