"""What a bump does to the workspace's own repository: its submodule, and `--commit`."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from build_tools._commands.bump.step import Step
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource
from build_tools._recipe.submodule import GitlinkMove, top_level
from build_tools._sources.git_remote import FETCH, has_commit, is_local
from build_tools._util import Cache, FetchError, InputError, KernelWheelsError, listing
from build_tools._util.git import git, git_environment, git_output, try_git
from build_tools._util.process import run


def require_movable_checkout(source: RecipeSource, step: Step) -> None:
    checkout = source.checkout
    if not (checkout / ".git").exists():
        return
    edits = ("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked")
    head = git_output(checkout, "rev-parse", "HEAD")
    kept = try_git(checkout, "for-each-ref", "--count=1", "--contains=HEAD").stdout
    if try_git(checkout, *edits).stdout or not (head in (step.old, step.new) or kept):
        raise InputError(
            f"{checkout} has local changes or commits, which the bump could lose. "
            "Save them as a patch or on a branch, or undo them."
        )


def fetch_into_checkout(source: RecipeSource, step: Step, cache: Cache) -> None:
    """Runs before anything is written, so that moving the checkout later needs no network."""
    checkout = source.checkout
    assert step.url
    if not (checkout / ".git").exists() or (cache.offline and not is_local(step.url)):
        return
    for wanted in (step.new, "+refs/heads/*:refs/remotes/origin/*"):
        if not has_commit(checkout, step.new):
            try_git(checkout, *FETCH, "--", step.url, wanted)


def update_checkout(source: RecipeSource, step: Step, cache: Cache) -> Iterator[str]:
    """Yields a warning if the submodule's checkout is not at the new pin afterwards."""
    checkout = source.checkout
    if not (checkout / ".git").exists():
        return
    no_fetch = ["--no-fetch"] if cache.offline else []
    try_git(checkout, "submodule", "update", "--recursive", *no_fetch)
    head = git_output(checkout, "rev-parse", "HEAD")
    if head != step.new or try_git(checkout, "status", "--porcelain", "-uno").stdout:
        path = shlex.quote(str(checkout.relative_to(source.recipe.workspace)))
        yield f"the checkout was not updated; run `git submodule update --recursive {path}`"


def require_committable(source: RecipeSource) -> None:
    """Uncommitted changes to the lock are allowed, because any build rewrites it."""
    recipe = source.recipe
    try:
        top = top_level(recipe.folder)
    except FetchError as error:
        raise InputError(f"--commit: {recipe.workspace} is not in a git repository") from error
    if try_git(top, "var", "GIT_COMMITTER_IDENT").returncode != 0:
        raise InputError("--commit: git does not know who you are. Set user.name and user.email.")
    for mark in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"):
        if try_git(top, "rev-parse", "-q", "--verify", mark).returncode == 0:
            raise InputError("--commit: git is in the middle of a merge. Finish that first.")
    paths = [str(recipe.path), str(recipe.patch_folder)]
    paths += [".gitmodules"] if source.settings.submodule else []
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    entries = git(top, "status", *options, "--", *paths).split("\0")[:-1]
    if entries:
        raise InputError(
            f"--commit would also commit your changes to {listing([e[3:] for e in entries])}. "
            "Commit them first, or leave --commit out."
        )


def commit_only(
    recipe: Recipe, paths: Sequence[Path], gitlink: GitlinkMove | None, message: str
) -> str:
    """Whatever else is staged stays staged. The user's hooks and signing apply."""
    top = top_level(recipe.folder)
    names = [os.path.relpath(path.parent.resolve() / path.name, top) for path in paths]
    names += [".gitmodules"] if gitlink and gitlink.url else []
    # With core.autocrlf, core.safecrlf would refuse the LF files that a bump writes.
    stage = ["-c", "core.safecrlf=false", "update-index", "--add", "--remove", "--", *names]
    steps = [["read-tree", "HEAD"], stage]
    if gitlink:
        steps.append(gitlink.index_entry(recipe.folder))
    with tempfile.TemporaryDirectory() as scratch:
        environment = git_environment(GIT_INDEX_FILE=str(Path(scratch, "index")))
        del environment["GIT_LITERAL_PATHSPECS"]  # hooks use patterns
        Path(scratch, "message").write_text(message, encoding="utf-8")
        commit = ["commit", "--quiet", "--cleanup=whitespace", f"--file={scratch}/message"]
        for arguments in (*steps, commit):
            run(["git", "-C", top, *arguments], failure=KernelWheelsError, env=environment)
    git(top, *stage)
    return git(top, "rev-parse", "HEAD").strip()
