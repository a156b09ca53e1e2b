"""Check this machine's tools, and each recipe and lock."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output, columns

add_arguments = Parser.cache_option


def run(arguments: Arguments) -> Output:
    diagnosis = build_tools.doctor(arguments.workspace, arguments.options())
    rows = [(check.status, check.name, check.detail) for check in diagnosis.checks]
    return Output(diagnosis.as_json(), columns(rows), build_tools.ToolchainError.exit_code)
