"""Edit a recipe's patches in a git tree, save them, or find those that do nothing."""

import argparse
import dataclasses

import build_tools
from build_tools._cli.arguments import (
    add_fetch_options,
    add_jobs_option,
    add_json_option,
    add_optional_name,
    add_plan_options,
    fetch_options,
    named_recipe,
    plan_options,
)
from build_tools._cli.output import print_json, say, show
from build_tools._cli.reporters import make_reporter

_WANTED_STATUSES = ("applied", "not-needed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for name, action in {"edit": _edit, "save": _save, "check": _check}.items():
        command = actions.add_parser(
            name, help=action.__doc__, description=action.__doc__, allow_abbrev=False
        )
        command.set_defaults(action=action)
        add_optional_name(command)
        if action is _check:
            add_plan_options(command)
            add_jobs_option(command)
        else:
            add_fetch_options(command)
        if action is _edit:
            command.add_argument("--discard", action="store_true", help="start the tree afresh")
        add_json_option(command, default=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    status: int = arguments.action(named_recipe(arguments), arguments)
    return status


def _edit(recipe: "build_tools.Recipe", arguments: argparse.Namespace) -> int:
    """Make a git repository of the pinned source, with a commit for each patch."""
    tree = build_tools.edit_patches(
        recipe, fetch_options(arguments), discard=arguments.discard, reporter=make_reporter()
    )
    if arguments.json:
        print_json({"ok": True, "tree": str(tree)})
    else:
        show(str(tree))
        say(f"Commit, amend or `git rebase -i pin` there, then run `patch save {recipe.name}`.")
    return 0


def _save(recipe: "build_tools.Recipe", arguments: argparse.Namespace) -> int:
    """Write that repository's commits back as patches."""
    changes = build_tools.save_patches(recipe, fetch_options(arguments), reporter=make_reporter())
    if arguments.json:
        print_json({"ok": True, "patches": [dataclasses.asdict(change) for change in changes]})
    else:
        show("\n".join(f"{c.name}: {c.action}" for c in changes) or "There are no patches.")
    return 0


def _check(recipe: "build_tools.Recipe", arguments: argparse.Namespace) -> int:
    """Name the patches that have no effect on any selected arch."""
    patches = build_tools.check_patches(
        recipe, plan_options(arguments), jobs=arguments.jobs, reporter=make_reporter()
    )
    ok = all(patch.status in _WANTED_STATUSES for patch in patches)
    if arguments.json:
        print_json({"ok": ok, "patches": [patch.as_json() for patch in patches]})
    else:
        show(
            "\n".join(f"{p.name}: {p.status}: {p.detail}" for p in patches)
            or "There are no patches."
        )
    return 0 if ok else 1
