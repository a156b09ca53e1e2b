"""Move a recipe's pin and report what changed, or check how far behind the pins are."""

import build_tools
from build_tools._cli.arguments import Arguments, Parser, variables
from build_tools._cli.output import Output, columns


def add_arguments(parser: Parser) -> None:
    parser.optional_source_name()
    add_mode = parser.add_mutually_exclusive_group().add_argument
    add_mode("--pin", metavar="REV", help="a commit, tag, branch, version, archive or `latest`")
    add_mode("--check", action="store_true", help="show how far behind each pin is")
    add_mode("--continue", dest="resume", action="store_true", help="finish after a conflict")
    add_mode("--abort", action="store_true", help="cancel a bump that stopped at a conflict")
    parser.option("--git", "URL", "move the recipe to this repository")
    parser.option("--wheel-version", "VERSION", "also set wheel.version")
    parser.switch("--read-build", "run the fork's build script at both pins, and merge the change")
    parser.repeated("--env", "NAME=VALUE", "with --read-build, a variable for the fork's script")
    parser.switch("--dry-run", "show the report, and write nothing")
    parser.switch("--verify", "build and audit the wheel before anything is written")
    parser.switch("--commit", "commit the result")
    parser.switch("--allow-downgrade", "accept a pin that is older than the current one")
    parser.switch("--allow-unrelated", "accept a pin that shares no history with the current one")
    parser.switch("--force", "write the bump even if a check fails")
    parser.switch("--markdown", "print the report as Markdown, for a pull request")
    parser.plan_options()
    parser.jobs_option()


def run(arguments: Arguments) -> Output:
    fields = {name: getattr(arguments, name) for name in vars(build_tools.BumpOptions())}
    fields["env"] = variables(arguments.env)
    choices = build_tools.BumpOptions(**fields)
    if arguments.markdown and arguments.json:
        raise build_tools.InputError("--markdown and --json cannot be used together")
    given = [name.replace("_", "-") for name in (*fields, "markdown") if getattr(arguments, name)]
    if given and (arguments.check or arguments.abort):
        mode = "--check" if arguments.check else "--abort"
        raise build_tools.InputError(f"--{given[0]} does not go with {mode}")
    if arguments.git and arguments.resume:
        raise build_tools.InputError("--git does not go with --continue")
    if arguments.check:
        return _check(arguments)
    recipe, options, reporter = arguments.recipe(), arguments.options(), arguments.reporter
    if arguments.abort:
        aborted = build_tools.abort_bump(recipe, options)
        text = "The bump is cancelled." if aborted else "No bump is in progress."
        return Output({"ok": True, "aborted": aborted}, [text])
    if arguments.resume:
        report = build_tools.continue_bump(recipe, choices, options, reporter=reporter)
    else:
        report = build_tools.bump(
            recipe, arguments.pin, choices, options, reporter=reporter, source=arguments.source_name
        )
    render = report.as_markdown if arguments.markdown else report.as_text
    return Output(report.as_json(), [] if arguments.json else [render()])


def _check(arguments: Arguments) -> Output:
    from build_tools._commands.bump.step import short

    options, checks = arguments.options(), []
    names = [arguments.name] if arguments.name else build_tools.recipe_names(arguments.workspace)
    for name in names:
        try:
            recipe = (
                arguments.recipe()
                if arguments.name
                else build_tools.load_recipe(name, arguments.workspace)
            )
        except build_tools.InputError as error:
            if arguments.name:
                raise
            checks.append(build_tools.PinCheck(name, "unchecked", str(error)))
        else:
            sources = [arguments.source_name] if arguments.source_name else [None, *recipe.sources]
            checks += (
                build_tools.check_pin(recipe, options, reporter=arguments.reporter, source=source)
                for source in sources
            )
    rows = [(c.name, short(c.pin or ""), short(c.latest or ""), c.status, c.detail) for c in checks]
    data = {"ok": all(c.ok for c in checks), "recipes": [check.as_json() for check in checks]}
    return Output(data, columns([("recipe", "pin", "latest", "status", ""), *rows]))
