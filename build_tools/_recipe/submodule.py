"""Moves the gitlink `kernels/NAME/upstream`. Each step may be repeated."""

import os
from dataclasses import dataclass
from pathlib import Path

from build_tools._recipe import values
from build_tools._util.git import NO_HOOKS, git, try_git
from build_tools._util.own_repository import GITLINK_MODE

UPSTREAM = "upstream"


def top_level(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))


def gitlink_path(folder: Path) -> str:
    """Relative to the top of the repository that contains the recipe's folder."""
    return git(folder, "rev-parse", "--show-prefix").removesuffix("\n") + UPSTREAM


@dataclass(frozen=True)
class GitlinkMove:
    commit: str
    url: str | None = None  # for .gitmodules, if the remote changes

    def __post_init__(self) -> None:
        values.commit(self.commit)
        values.git_url(self.url or "")

    def index_entry(self, folder: Path) -> list[str]:
        return ["update-index", "--cacheinfo", GITLINK_MODE, self.commit, gitlink_path(folder)]

    def stage(self, folder: Path) -> None:
        git(top_level(folder), *self.index_entry(folder))

    def follow(self, folder: Path) -> None:
        """Updates .gitmodules and the checkout to match.

        Builds read the gitlink, but `git commit -a` would put back the checkout's commit.
        """
        if self.url:
            top, path = top_level(folder), gitlink_path(folder)
            listing = try_git(top, "config", "--list", "-z", "--file=.gitmodules").stdout
            for entry in os.fsdecode(listing).split("\0"):
                if entry.endswith(f".path\n{path}"):
                    key = entry.removesuffix(f"path\n{path}") + "url"
                    git(top, "config", "--file=.gitmodules", "--", key, self.url)
            try_git(top, "submodule", "--quiet", "sync", "--", path)
        if (folder / UPSTREAM / ".git").exists():
            checkout = ("checkout", "--quiet", "--detach", "--no-recurse-submodules", self.commit)
            try_git(folder / UPSTREAM, *NO_HOOKS, *checkout)
