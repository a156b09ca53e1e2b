"""`patch edit` turns a recipe's patches into git commits, and `patch save` turns them back."""

import json
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from build_tools._commands.develop.checkouts import Checkout
from build_tools._commands.options import Options
from build_tools._commands.patch.own_checkout import edits_in, folder_with_edits
from build_tools._commands.plan.plan import fetch
from build_tools._patches import worktree
from build_tools._patches.apply import apply_all, apply_patch
from build_tools._patches.changes import Changes, changed
from build_tools._patches.commits import SavedPatch, commit_message, series_from
from build_tools._patches.patchfile import Patch, Series, patches_of, read_series
from build_tools._patches.rewrite import series_changes
from build_tools._recipe.journal import FileChange, content_of, write_together
from build_tools._recipe.lock import load_lock, lock_content
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource, source_named
from build_tools._sources.local import WORK_FOLDER, edit_folder
from build_tools._sources.tree import Tree
from build_tools._util import InputError, KernelWheelsError, Reporter, listing, log
from build_tools._util.files import write_whole
from build_tools._util.own_repository import OwnRepository

_STATE = ".git/kernel-wheels.json"
_UNFINISHED = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD")


@dataclass(frozen=True)
class PatchFileChange:
    name: str
    action: Literal["added", "changed", "renamed", "unchanged", "retired"]


def edit_patches(
    recipe: Recipe,
    options: Options | None = None,
    *,
    discard: bool = False,
    reporter: Reporter | None = None,
    source: str | None = None,
) -> Path:
    """Returns the repository's folder. An existing one is reused if it still matches the recipe."""
    reporter, chosen = reporter or Reporter(), source_named(recipe, source)
    repository = OwnRepository(edit_folder(chosen))
    pristine, series = unpatched_source(chosen, options, reporter)
    if not discard and (state := _state(repository)):
        if state["basis"] == _pin_and_patches(chosen, pristine, series):
            log.debug("reusing %s, because the pin and patches are unchanged", repository.folder)
            return repository.folder
        unsaved_commit = repository.git("rev-list", "--max-count=1", "--all", f"^{state['head']}")
        if unsaved_commit or repository.git("status", "--porcelain"):
            raise InputError(
                f"{repository.folder} has unsaved work, but the recipe's pin or patches have "
                "changed since. Copy that work elsewhere, then add --discard."
            )
    tree, steps = pristine, []
    for patch in series:
        status, detail, changes = apply_patch(tree, patch)
        if not changes:
            reporter.warn(f"{patch.name}: {status}: {detail}. Its commit is empty.")
        steps.append((commit_message(patch), changes))
        tree = changed(tree, changes)
    write_whole(recipe.workspace / WORK_FOLDER / ".gitignore", b"*\n")
    worktree.create_worktree(repository.folder, pristine, steps)
    _save_state(repository, _pin_and_patches(chosen, pristine, series))
    return repository.folder


def save_patches(
    recipe: Recipe,
    options: Options | None = None,
    *,
    reporter: Reporter | None = None,
    source: str | None = None,
    message: str | None = None,
    checkout: str | os.PathLike[str] | None = None,
) -> tuple[PatchFileChange, ...]:
    """Write a patch for each commit after the tag `pin`, and their hashes into the lock.

    With `message`, the uncommitted edits become one more patch. `checkout` is a folder of the
    user's own to take those edits from.
    """
    reporter, chosen = reporter or Reporter(), source_named(recipe, source)
    if message is not None and not message.strip():
        raise InputError("--message: say in a few words what the patch does")
    folder = folder_with_edits(chosen, checkout, message)
    if folder != edit_folder(chosen):
        assert message
        pristine, old = unpatched_source(chosen, options, reporter)
        commits = [(commit_message(patch), changes) for patch, changes in _steps(pristine, old)]
        commits.append((os.fsencode(message), edits_in(Checkout(chosen, folder), pristine, old)))
        return _write_series(chosen, commits, old, pristine)[1]
    repository = OwnRepository(folder)
    if (state := _state(repository)) is None:
        raise InputError(f"there is nothing to save. Run `patch edit {chosen.label}` first.")
    pristine, old = unpatched_source(chosen, options, reporter)
    if state["basis"] != _pin_and_patches(chosen, pristine, old):
        raise InputError(
            f"the pin or patches of {chosen.label} have changed since `patch edit`, and saving "
            f"would undo that. Copy your work out of {repository.folder}, then run "
            "`patch edit --discard`."
        )
    _require_committed(repository, reporter, message)
    new, changes = _write_series(chosen, _commits(repository), old, pristine)
    _save_state(repository, _pin_and_patches(chosen, pristine, new))
    return changes


def _steps(tree: Tree, series: Series) -> Iterator[tuple[Patch, Changes]]:
    for patch in series:
        changes = apply_patch(tree, patch)[2]
        tree = changed(tree, changes)
        yield patch, changes


def _write_series(
    source: RecipeSource, commits: Sequence[tuple[bytes, Changes]], old: Series, pristine: Tree
) -> tuple[Sequence[Patch], tuple[PatchFileChange, ...]]:
    recipe, saved = source.recipe, series_from(commits, old, pristine, source.patch_folder)
    new = [item.patch for item in saved]
    kept = {item.original.name for item in saved if item.original}
    changes = series_changes(old, new, kept)
    if changes and (lock := load_lock(recipe)):
        others = {n: h for n, h in lock.patches.items() if posixpath.dirname(n) != source.name}
        updated = replace(lock, patches=others | {p.name_in(recipe): p.sha256 for p in new})
        changes[recipe.lock_path] = FileChange(content_of(recipe.lock_path), lock_content(updated))
    if changes:
        write_together(recipe.folder, changes)
    retired = (PatchFileChange(patch.name, "retired") for patch in old if patch.name not in kept)
    return new, (*map(_describe_change, saved), *retired)


def _describe_change(item: SavedPatch) -> PatchFileChange:
    name, original = item.patch.name, item.original
    if original is None or original.sha256 != item.patch.sha256:
        return PatchFileChange(name, "changed" if original else "added")
    return PatchFileChange(name, "unchanged" if original.name == name else "renamed")


def unpatched_source(
    source: RecipeSource, options: Options | None, reporter: Reporter
) -> tuple[Tree, Series]:
    """What its patches apply to, and those patches. The sources inside it are patched already."""
    recipe = source.recipe
    whole, series = fetch(recipe, options, reporter=reporter), read_series(recipe, reporter)
    tree = apply_all(recipe, whole, series, before=source.name)[0].below(source.place)
    return replace(tree, pin=whole.pins.get(source.name, whole.pin)), patches_of(source, series)


def _pin_and_patches(source: RecipeSource, pristine: Tree, series: Sequence[Patch]) -> list[object]:
    selection = [list(source.settings.only), list(source.settings.exclude)]
    inner = [pristine.fingerprint] if source.inner_places else []
    return [dict(pristine.pin), selection, {patch.name: patch.sha256 for patch in series}, *inner]


def _state(repository: OwnRepository) -> dict[str, Any] | None:
    content = content_of(repository.folder / _STATE)
    return dict(json.loads(content)) if content else None


def _save_state(repository: OwnRepository, basis: list[object]) -> None:
    state = {"basis": basis, "head": repository.git("rev-parse", "HEAD").strip()}
    write_whole(repository.folder / _STATE, json.dumps(state).encode())


def _require_committed(repository: OwnRepository, reporter: Reporter, message: str | None) -> None:
    folder = repository.folder
    if any((folder / ".git" / mark).exists() for mark in _UNFINISHED):
        raise InputError(f"git is in the middle of a rebase or merge in {folder}. Finish it first.")
    entries = repository.git("status", "--porcelain", "-z", "--no-renames").split("\0")[:-1]
    if entries and message:
        repository.git("add", "--all")
        author = ("-c", "user.name=kernel-wheels", "-c", "user.email=")
        repository.git(*author, "commit", "--quiet", "--cleanup=whitespace", f"--message={message}")
    elif entries:
        raise InputError(
            f"{folder} has uncommitted changes to {listing([entry[3:] for entry in entries])}. "
            "Commit them as a new patch, which --message does, or amend the patch that has them."
        )
    if ignored := worktree.ignored_files(repository):
        reporter.warn(f"git ignores {listing(ignored)}, so no patch has it; `git add -f` adds it")


def _commits(repository: OwnRepository) -> list[tuple[bytes, Changes]]:
    try:
        parent = repository.git("rev-parse", f"refs/tags/{worktree.PIN_TAG}").strip()
    except KernelWheelsError as error:
        raise InputError(
            f"{repository.folder} has no tag `{worktree.PIN_TAG}`. Put it on the first commit."
        ) from error
    commits: list[tuple[bytes, Changes]] = []
    rows = repository.git("rev-list", "--reverse", "--parents", "HEAD", f"^{parent}")
    for row in rows.splitlines():
        commit, *parents = row.split()
        if parents != [parent]:
            raise InputError(
                f"the commits in {repository.folder} must form one line on top of the tag "
                f"`{worktree.PIN_TAG}`, without merges. `git rebase {worktree.PIN_TAG}` does that."
            )
        message = next(repository.blobs([commit])).partition(b"\n\n")[2]
        commits.append((message, worktree.changes_between(repository, parent, commit)))
        parent = commit
    return commits
