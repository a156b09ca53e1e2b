"""Reads and moves a gitlink such as `kernels/NAME/upstream`. A move's steps may be repeated."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from build_tools._recipe import values
from build_tools._recipe.sources import UPSTREAM, RecipeSource
from build_tools._util import InputError, Reporter
from build_tools._util.git import NO_HOOKS, git, git_output, try_git
from build_tools._util.own_repository import GITLINK_MODE


def top_level(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))


def gitlink_path(folder: Path, name: str = UPSTREAM) -> str:
    """Relative to the top of the repository that contains the recipe's folder."""
    return git(folder, "rev-parse", "--show-prefix").removesuffix("\n") + name


@dataclass(frozen=True)
class GitlinkMove:
    commit: str
    url: str | None = None  # for .gitmodules, if the remote changes
    name: str = UPSTREAM  # of its folder

    def __post_init__(self) -> None:
        values.feature_name(self.name)
        values.commit(self.commit)
        values.git_url(self.url or "")

    def index_entry(self, folder: Path) -> list[str]:
        path = gitlink_path(folder, self.name)
        return ["update-index", "--cacheinfo", GITLINK_MODE, self.commit, path]

    def stage(self, folder: Path) -> None:
        git(top_level(folder), *self.index_entry(folder))

    def follow(self, folder: Path) -> None:
        """Updates .gitmodules and the checkout to match.

        Builds read the gitlink, but `git commit -a` would put back the checkout's commit.
        """
        if self.url:
            top, path = top_level(folder), gitlink_path(folder, self.name)
            listing = try_git(top, "config", "--list", "-z", "--file=.gitmodules").stdout
            for entry in os.fsdecode(listing).split("\0"):
                if entry.endswith(f".path\n{path}"):
                    key = entry.removesuffix(f"path\n{path}") + "url"
                    git(top, "config", "--file=.gitmodules", "--", key, self.url)
            try_git(top, "submodule", "--quiet", "sync", "--", path)
        if (folder / self.name / ".git").exists():
            checkout = ("checkout", "--quiet", "--detach", "--no-recurse-submodules", self.commit)
            try_git(folder / self.name, *NO_HOOKS, *checkout)


def gitlink_commit(source: RecipeSource, reporter: Reporter) -> str:
    """The commit in git's index, which is what a commit of the workspace would record."""
    recipe, checkout, settings, table = (
        source.recipe,
        source.checkout,
        source.settings,
        source.table,
    )
    shown = shlex.quote(str(checkout.relative_to(recipe.workspace)))
    staged = try_git(recipe.folder, "ls-files", "--stage", "--", checkout.name)
    fields = staged.stdout.decode(errors="replace").split()
    if staged.returncode != 0:
        raise InputError(
            f"{recipe.path}: {table}.submodule: git cannot read the workspace's index.\n"
            + staged.stderr.decode(errors="replace").strip()
        )
    if fields[:1] != [GITLINK_MODE]:
        raise InputError(
            f"{recipe.path}: {table}.submodule: {shown} is not a submodule. "
            f"Add it with `git submodule add {settings.git} {shown}`."
        )
    if fields[2] != "0":
        raise InputError(f"{shown} has a merge conflict. Check out the right commit and add it.")
    commit = fields[1]
    if settings.commit not in (None, commit):
        raise InputError(
            f"{recipe.path}: {table}.commit is {settings.commit}, but the gitlink {shown} is "
            f"{commit}. Correct {table}.commit, or run `git -C {shown} checkout "
            f"{settings.commit} && git add {shown}`."
        )
    if (checkout / ".git").exists() and (
        git_output(checkout, "rev-parse", "HEAD") != commit
        or try_git(checkout, "status", "--porcelain", "--untracked-files=no").stdout
    ):
        reporter.warn(
            f"the checkout in {shown} differs from its pin {commit[:12]}; the build uses the pin. "
            "Keep edits as a patch, or commit them and move the pin."
        )
    return commit
