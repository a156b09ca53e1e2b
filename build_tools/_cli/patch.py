"""Edit a recipe's patches in a git repository, save them, or find those that have no effect."""

import dataclasses

import build_tools
from build_tools._cli.arguments import Arguments, Parser, add_command
from build_tools._cli.output import Output, say

_GOOD_STATUSES = ("applied", "not-needed")
_NONE = ["There are no patches."]


def add_arguments(parser: Parser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for name, action in {"edit": _edit, "save": _save, "check": _check}.items():
        command = add_command(actions, name, action.__doc__)
        command.set_defaults(action=action)
        if action is _check:
            command.optional_recipe_name()
            command.plan_options()
            command.jobs_option()
        else:
            command.optional_source_name()
            command.fetch_options()
        if action is _edit:
            command.switch("--discard", "delete unsaved work, and make the repository again")
        if action is _save:
            message = "save the edits that are not committed as a new patch, with this subject"
            command.add_argument("-m", "--message", metavar="TEXT", help=message)
            command.option("--source", "DIR", "take those edits from a checkout of your own")


def run(arguments: Arguments) -> Output:
    output: Output = arguments.action(arguments.recipe(), arguments)
    return output


def _edit(recipe: "build_tools.Recipe", given: Arguments) -> Output:
    """Make a git repository of the pinned source, with a commit for each patch."""
    tree = build_tools.edit_patches(
        recipe,
        given.options(),
        discard=given.discard,
        reporter=given.reporter,
        source=given.source_name,
    )
    if not given.json:
        name = given.name or recipe.name
        say(f"Commit, amend or `git rebase -i pin` in this tree, then `patch save {name}`:")
    return Output({"ok": True, "tree": str(tree)}, [str(tree)])


def _save(recipe: "build_tools.Recipe", given: Arguments) -> Output:
    """Write that repository's commits back as patches."""
    changes = build_tools.save_patches(
        recipe,
        given.options(),
        reporter=given.reporter,
        source=given.source_name,
        message=given.message,
        checkout=given.source,
    )
    data = {"ok": True, "patches": [dataclasses.asdict(change) for change in changes]}
    return Output(data, [f"{change.name}: {change.action}" for change in changes] or _NONE)


def _check(recipe: "build_tools.Recipe", given: Arguments) -> Output:
    """Find the patches that have no effect on any selected arch."""
    patches = build_tools.check_patches(
        recipe, given.options(), jobs=given.jobs, reporter=given.reporter
    )
    ok = all(patch.status in _GOOD_STATUSES for patch in patches)
    data = {"ok": ok, "patches": [patch.as_json() for patch in patches]}
    return Output(data, [f"{p.name}: {p.status}: {p.detail}" for p in patches] or _NONE)
