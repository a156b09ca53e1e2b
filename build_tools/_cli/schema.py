"""Print the JSON schema of kernel.toml, for editors."""

import json

from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output


def add_arguments(parser: Parser) -> None:
    """It has none of its own."""


def run(arguments: Arguments) -> Output:
    from build_tools._recipe.schema import recipe_schema

    schema = recipe_schema()
    return Output(schema, [json.dumps(schema, indent=2)])
