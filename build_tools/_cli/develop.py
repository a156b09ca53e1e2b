"""Build a recipe from a working checkout, and make it importable."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser, places_by_source
from build_tools._cli.output import Output
from build_tools._util import counted, listing


def add_arguments(parser: Parser) -> None:
    parser.optional_recipe_name()
    parser.develop_options()
    parser.installer_options()
    parser.plan_options()
    parser.jobs_option()


def run(arguments: Arguments) -> Output:
    names = ("debug", "python", "installer", "jobs", "reporter")
    given = {name: getattr(arguments, name) for name in names}
    sources = places_by_source(arguments.source)
    result = build_tools.develop(arguments.recipe(), arguments.options(), sources=sources, **given)
    archs = f" for {listing(result.archs)}" if result.archs else ""
    ran = (
        f"{counted(len(result.compiled), 'step')} ran" if result.compiled else "nothing to compile"
    )
    lines = [f"{result.python} can import {listing(result.modules)}{archs}; {ran}."]
    lines += (
        f"Edit {name or 'the fork'} in {place}" for name, place in sorted(result.checkouts.items())
    )
    return Output(result.as_json(), lines)
