"""Add wheels and smoke reports to a static package index."""

from pathlib import Path

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output, section


def add_arguments(parser: Parser) -> None:
    parser.option("wheels", "DIR", "the folder that has them (default: wheels/)", nargs="?")
    parser.option("--out", "DIR", "the folder of the index (default: index/ beside the wheels)")


def run(arguments: Arguments) -> Output:
    wheels = arguments.wheels or Path(arguments.workspace, "wheels")
    result = build_tools.index(wheels, arguments.out, reporter=arguments.reporter)
    lines = [str(result.folder / "index.html")]
    for variant, files in result.variants.items():
        lines += section(variant, (f"{n} (new)" if n in result.added else n for n in files))
    return Output(result.as_json(), lines)
