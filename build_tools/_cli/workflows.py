"""Write the GitHub workflows that build, test and publish the wheels, and that move the pins."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output


def add_arguments(parser: Parser) -> None:
    parser.option(
        "--tool", "REQUIREMENT", "what pip installs to get kernel-wheels (default: this one)"
    )
    parser.switch("--force", "replace workflows of those names")


def run(arguments: Arguments) -> Output:
    given = {name: getattr(arguments, name) for name in ("tool", "force", "reporter")}
    written = list(map(str, build_tools.write_workflows(arguments.workspace, **given)))
    return Output({"ok": True, "written": written}, written)
