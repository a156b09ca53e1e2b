"""An ordinary git repository that holds a fork, with a commit for each patch."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from build_tools._errors import InputError
from build_tools._own_repository import EXECUTABLE_MODE, FILE_MODE, LINK_MODE, OwnRepository
from build_tools._patches.rewrite import Changes
from build_tools._sources.tree import Tree

PIN_TAG = "pin"


def create_worktree(folder: Path, pristine: Tree, steps: Iterable[tuple[bytes, Changes]]) -> str:
    """Returns the last commit. The first is tagged `pin`."""
    shutil.rmtree(folder, ignore_errors=True)
    repository = OwnRepository.create(folder)
    modes = {p: EXECUTABLE_MODE for p in pristine.files if _is_executable(pristine.root / p)}
    with repository.committing(message=b"The pinned source\n") as writer:
        for path in pristine.files:
            writer.put(path, pristine.read(path), modes.get(path, FILE_MODE))
        for path, target in pristine.links.items():
            writer.put(path, os.fsencode(target), LINK_MODE)
    repository.git("tag", PIN_TAG, writer.commit)
    for message, changes in steps:
        with repository.committing(writer.commit, message) as writer:
            for path, content in changes.items():
                writer.put(path, content, modes.get(path, FILE_MODE))
    repository.git("reset", "--quiet", "--hard", writer.commit)
    repository.git("update-ref", "-d", "refs/imported")
    # Headers such as Apply-In live in messages, and `#` may start a line of one.
    repository.git("config", "core.commentChar", "auto")
    return writer.commit


def changes_between(repository: OwnRepository, old: str, new: str) -> dict[str, bytes | None]:
    fields = repository.git("diff-tree", "-r", "-z", "--no-renames", old, new).split("\0")
    blobs: dict[str, str | None] = {}
    for details, path in zip(fields[0::2], fields[1::2], strict=False):
        old_mode, mode, before, after, kind = details.removeprefix(":").split()
        if {old_mode, mode} - {FILE_MODE, EXECUTABLE_MODE, "000000"}:
            raise InputError(f"{path} is a link or a repository, which a patch cannot change")
        if before != after:
            blobs[path] = None if kind == "D" else after
    contents = repository.blobs(filter(None, blobs.values()))
    return {path: next(contents) if blob else None for path, blob in blobs.items()}


def work_as_tree(repository: OwnRepository) -> str:
    """What `git add --all` would stage. The repository's own index is left alone."""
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


def write_files(folder: Path, changes: Mapping[str, bytes | None]) -> None:
    for path, content in changes.items():
        if content is None:
            (folder / path).unlink(missing_ok=True)
        else:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)


def _is_executable(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & stat.S_IXUSR)
