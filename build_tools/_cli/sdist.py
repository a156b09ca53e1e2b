"""Pack a recipe, its patched fork and this tool into a source package."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output


def add_arguments(parser: Parser) -> None:
    parser.optional_recipe_name()
    parser.option("--out", "DIR", "the folder for the package (default: wheels/)")
    parser.fetch_options()


def run(arguments: Arguments) -> Output:
    recipe, options = arguments.recipe(), arguments.options()
    path = build_tools.sdist(recipe, options, out=arguments.out, reporter=arguments.reporter)
    return Output({"ok": True, "sdist": str(path)}, [str(path)])
