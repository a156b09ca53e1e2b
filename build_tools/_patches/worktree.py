"""An ordinary git repository that contains a fork, with a commit for each patch."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from build_tools._patches.changes import Changes
from build_tools._sources.tree import Tree
from build_tools._util import InputError
from build_tools._util.files import File
from build_tools._util.git import try_git
from build_tools._util.own_repository import EXECUTABLE_MODE, FILE_MODE, LINK_MODE, OwnRepository

PIN_TAG = "pin"


def create_worktree(folder: Path, pristine: Tree, steps: Iterable[tuple[bytes, Changes]]) -> str:
    """Commits the source, tagged `pin`, and then each step. Returns the last commit."""
    shutil.rmtree(folder, ignore_errors=True)
    repository = OwnRepository.create(folder)
    with repository.committing(message=b"The pinned source\n") as writer:
        for path in pristine.files:
            writer.put(path, pristine.file(path))
        for path, target in pristine.links.items():
            writer.put(path, os.fsencode(target), LINK_MODE)
    repository.git("tag", PIN_TAG, writer.commit)
    last = writer.commit
    for message, changes in steps:
        last = repository.commit(changes, last, message)
    repository.git("reset", "--quiet", "--hard", last)
    repository.git("update-ref", "-d", "refs/imported")
    # A line of a patch's message may start with `#`, which git would strip as a comment.
    repository.git("config", "core.commentChar", "auto")
    # Ignore what the user's own `git status` ignores, such as an editor's backup files.
    if ignores := try_git(folder, "config", "--path", "core.excludesFile").stdout.strip():
        repository.git("config", "core.excludesFile", os.fsdecode(ignores))
    return last


def changes_between(repository: OwnRepository, old: str, new: str) -> Changes:
    fields = repository.git("diff-tree", "-r", "-z", "--no-renames", old, new).split("\0")
    blobs: dict[str, str | None] = {}
    modes = {}
    for details, path in zip(fields[0::2], fields[1::2], strict=False):
        old_mode, mode, _, after, kind = details.removeprefix(":").split()
        if {old_mode, mode} - {FILE_MODE, EXECUTABLE_MODE, "000000"}:
            raise InputError(f"{path} is a symlink or a submodule, which a patch cannot change")
        blobs[path], modes[path] = None if kind == "D" else after, mode
    contents = repository.blobs(filter(None, blobs.values()))
    return {
        path: File(next(contents), modes[path] == EXECUTABLE_MODE) if blob else None
        for path, blob in blobs.items()
    }


def working_tree_id(repository: OwnRepository) -> str:
    """The git tree that `git add --all` would stage. The repository's index is not changed."""
    with tempfile.TemporaryDirectory() as scratch:
        index = str(Path(scratch, "index"))
        if (repository.folder / ".git/index").exists():
            shutil.copy2(repository.folder / ".git/index", index)
        repository.git("add", "--all", GIT_INDEX_FILE=index)
        return repository.git("write-tree", GIT_INDEX_FILE=index).strip()


def ignored_files(repository: OwnRepository) -> list[str]:
    options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    found = repository.git("ls-files", *options).split("\0")[:-1]
    return [path for path in found if "__pycache__" not in path]
