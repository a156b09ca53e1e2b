"""Move a recipe's pin and report what changed, or check how far behind the pins are."""

import argparse

import build_tools
from build_tools._cli.arguments import (
    add_jobs_option,
    add_optional_name,
    add_plan_options,
    named_recipe,
    plan_options,
)
from build_tools._cli.output import columns, print_json, show
from build_tools._cli.reporters import make_reporter

_SWITCHES = {
    "--dry-run": "report, and write nothing",
    "--verify": "build and audit before anything is written",
    "--commit": "commit the result",
    "--allow-downgrade": "accept a pin older than the present one",
    "--allow-unrelated": "accept a pin that shares no known history with the present one",
    "--markdown": "print the report as Markdown, for a pull request",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_optional_name(parser)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--pin", metavar="REV", help="a commit, tag, branch, version or `latest`")
    modes.add_argument("--check", action="store_true", help="say how far behind each pin is")
    modes.add_argument(
        "--continue", dest="resume", action="store_true", help="finish after mending a conflict"
    )
    modes.add_argument("--abort", action="store_true", help="throw a conflict's scratch tree away")
    parser.add_argument("--git", metavar="URL", help="move the recipe to this repository")
    parser.add_argument("--wheel-version", metavar="VERSION", help="also set wheel.version")
    for switch, meaning in _SWITCHES.items():
        parser.add_argument(switch, action="store_true", help=meaning)
    add_plan_options(parser)
    add_jobs_option(parser)


def run(arguments: argparse.Namespace) -> int:
    fields = vars(build_tools.BumpOptions())
    choices = build_tools.BumpOptions(**{name: getattr(arguments, name) for name in fields})
    if arguments.markdown and arguments.json:
        raise build_tools.InputError("--markdown and --json exclude each other")
    given = [name for name in (*fields, "markdown") if getattr(arguments, name)]
    for mode, refused in (
        ("check", given),
        ("abort", given),
        ("resume", ["git"] * ("git" in given)),
    ):
        if getattr(arguments, mode) and refused:
            option, flag = refused[0].replace("_", "-"), mode.replace("resume", "continue")
            raise build_tools.InputError(f"--{option} does not go with --{flag}")
    if arguments.check:
        return _check(arguments)
    recipe, options, reporter = named_recipe(arguments), plan_options(arguments), make_reporter()
    if arguments.abort:
        aborted = build_tools.abort_bump(recipe, options)
        if arguments.json:
            print_json({"ok": True, "aborted": aborted})
        else:
            show("The scratch tree is gone." if aborted else "No bump had stopped.")
        return 0
    if arguments.resume:
        report = build_tools.continue_bump(recipe, choices, options, reporter=reporter)
    else:
        report = build_tools.bump(recipe, arguments.pin, choices, options, reporter=reporter)
    if arguments.json:
        print_json(report.as_json())
    else:
        show(report.as_markdown() if arguments.markdown else report.as_text())
    return 0 if report.ok else 1


def _check(arguments: argparse.Namespace) -> int:
    from build_tools._commands.bump.step import short

    options, reporter = plan_options(arguments), make_reporter()
    checks = []
    for name in (
        [arguments.name] if arguments.name else build_tools.recipe_names(arguments.workspace)
    ):
        try:
            recipe = build_tools.load_recipe(name, arguments.workspace)
        except build_tools.InputError as error:
            if arguments.name:
                raise
            checks.append(build_tools.PinCheck(name, "unchecked", str(error)))
        else:
            checks.append(build_tools.check_pin(recipe, options, reporter=reporter))
    ok = all(check.ok for check in checks)
    if arguments.json:
        print_json({"ok": ok, "recipes": [check.as_json() for check in checks]})
        return 0 if ok else 1
    rows = [("recipe", "pin", "latest", "status", "")]
    rows += [
        (c.name, short(c.pin or ""), short(c.latest or ""), c.status, c.detail) for c in checks
    ]
    show("\n".join(columns(rows)))
    return 0 if ok else 1
