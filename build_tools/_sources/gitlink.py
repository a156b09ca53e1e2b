"""The pin of a fork that the workspace has as a git submodule."""

import shlex
from pathlib import Path

from build_tools._recipe.model import Recipe
from build_tools._recipe.submodule import UPSTREAM
from build_tools._util.errors import InputError
from build_tools._util.git import try_git
from build_tools._util.own_repository import GITLINK_MODE
from build_tools._util.reporter import Reporter


def gitlink_commit(recipe: Recipe, reporter: Reporter) -> str:
    """The commit in git's index, which is what a commit of the workspace would record."""
    checkout = recipe.folder / UPSTREAM
    shown = shlex.quote(str(checkout.relative_to(recipe.workspace)))
    staged = try_git(recipe.folder, "ls-files", "--stage", "--", checkout.name)
    fields = staged.stdout.decode(errors="replace").split()
    if staged.returncode != 0:
        raise InputError(
            f"{recipe.path}: source.submodule: git cannot read the workspace's index.\n"
            + staged.stderr.decode(errors="replace").strip()
        )
    if fields[:1] != [GITLINK_MODE]:
        raise InputError(
            f"{recipe.path}: source.submodule: {shown} is not a submodule. "
            f"Add it with `git submodule add {recipe.source.git} {shown}`."
        )
    if fields[2] != "0":
        raise InputError(f"{shown} has a merge conflict. Check out the right commit and add it.")
    commit = fields[1]
    if recipe.source.commit not in (None, commit):
        raise InputError(
            f"{recipe.path}: source.commit is {recipe.source.commit}, but the gitlink {shown} is "
            f"{commit}. Correct source.commit, or run `git -C {shown} checkout "
            f"{recipe.source.commit} && git add {shown}`."
        )
    if (checkout / ".git").exists() and _differs(checkout, commit):
        reporter.warn(
            f"the checkout in {shown} differs from its pin {commit[:12]}; the build uses the pin. "
            "Keep edits as a patch, or commit them and move the pin."
        )
    return commit


def _differs(checkout: Path, commit: str) -> bool:
    head = try_git(checkout, "rev-parse", "HEAD").stdout.decode().strip()
    edits = try_git(checkout, "status", "--porcelain", "--untracked-files=no").stdout
    return head != commit or bool(edits)
