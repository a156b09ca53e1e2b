"""Build recipes into wheels."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output, show


def add_arguments(parser: Parser) -> None:
    parser.recipe_name("a folder under kernels/", "+")
    parser.plan_options()
    parser.platform_option()
    parser.option("--out", "DIR", "the folder for the wheels (default: wheels/)")
    parser.switch("--locked", "fail if anything differs from kernel.lock")
    parser.switch("--timings", "write an HTML timeline of the build beside the wheel")
    parser.jobs_option()


def run(arguments: Arguments) -> Output:
    # All are read first, so that a mistake in the last one shows before anything compiles.
    recipes = [build_tools.load_recipe(name, arguments.workspace) for name in arguments.name]
    given = {name: getattr(arguments, name) for name in ("out", "locked", "jobs", "timings")}
    wheels = []
    for recipe in recipes:
        built = build_tools.build(recipe, arguments.options(), reporter=arguments.reporter, **given)
        wheels.append(built.as_json())
        if not arguments.json:
            show(str(built.wheel))  # at once, since a later recipe may fail
    return Output({"ok": True, "wheels": wheels}, ())
