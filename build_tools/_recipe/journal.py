"""Changes several files of a recipe, and its gitlink, together or not at all.

New contents are staged in `kernels/NAME/.pending`. A child process in a session of its own then
activates the journal and moves them into place, so killing the command does not stop it half way.
If the child dies too, the next command that loads the recipe finishes the change.
"""

import errno
import fcntl
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from build_tools._recipe.links import link_problems
from build_tools._recipe.submodule import GitlinkMove
from build_tools._util import InputError, KernelWheelsError, log
from build_tools._util.files import require_writable, sha256, write_whole
from build_tools._util.process import start

_PENDING = ".pending"
_STAGED, _JOURNAL = "staged.json", "journal.json"


@dataclass(frozen=True)
class FileChange:
    old: bytes | None  # what the caller read; None for no file
    new: bytes | None


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def write_together(
    folder: Path, changes: Mapping[Path, FileChange], gitlink: GitlinkMove | None = None
) -> None:
    """`folder` is the recipe's. Each path lies in it or in the recipe's patch folder."""
    pending = folder / _PENDING
    with _locked(folder) as lock:
        _recover(folder)
        for problem in link_problems(folder, changes):
            raise InputError(f"{problem} Nothing was written.")
        for path, change in changes.items():
            require_writable(path.parent, path.name)
            if content_of(path) != change.old:
                raise InputError(f"{path} changed meanwhile. Nothing was written; run it again.")
        try:
            _stage(folder, changes, gitlink)
        except BaseException:
            shutil.rmtree(pending, ignore_errors=True)
            raise
        child = start(
            [sys.executable, "-m", __name__, folder],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=[lock],
            start_new_session=True,
        )
        stderr = child.communicate()[1].decode(errors="replace").strip()
        if child.returncode != 0:
            begun = (pending / _JOURNAL).exists()
            _recover(folder)
            written = all(content_of(path) == change.new for path, change in changes.items())
            if not begun and (stderr or not written):
                raise KernelWheelsError(f"{stderr or 'writing was stopped'}\nNothing was written.")


def recover(folder: Path) -> None:
    """Finishes a change that was begun, and discards one that was only staged."""
    if (folder / _PENDING).exists():
        with _locked(folder):
            _recover(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def _digest(content: bytes | None) -> str | None:
    return None if content is None else sha256(content)


def _stage(folder: Path, changes: Mapping[Path, FileChange], gitlink: GitlinkMove | None) -> None:
    pending = folder / _PENDING
    write_whole(pending / ".gitignore", b"*\n")
    files: list[dict[str, str | None]] = []
    # Deletions come last, so that a file that moves is never in neither place.
    for path, change in sorted(changes.items(), key=lambda item: item[1].new is None):
        staged = pending / str(len(files))
        if change.new is not None:
            write_whole(staged, change.new)
            if path.exists():
                shutil.copymode(path, staged)
        name = str(path.relative_to(folder.parent.parent))
        files.append({"path": name, "old": _digest(change.old), "new": _digest(change.new)})
    journal = {"files": files, "gitlink": gitlink and asdict(gitlink)}
    write_whole(pending / _STAGED, json.dumps(journal).encode())


def _recover(folder: Path) -> None:
    if (folder / _PENDING / _JOURNAL).exists():
        log.debug("finishing a change in %s, because the command that began it was killed", folder)
        _finish(folder, begun=True)
    shutil.rmtree(folder / _PENDING, ignore_errors=True)


def _finish(folder: Path, begun: bool) -> None:
    pending = folder / _PENDING
    try:
        journal = json.loads((pending / _JOURNAL).read_bytes())
        files = [(_own_path(folder, f["path"]), f["old"], f["new"]) for f in journal["files"]]
        gitlink = GitlinkMove(**journal["gitlink"]) if journal["gitlink"] else None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{pending / _JOURNAL} is damaged: {error}. Delete {pending}.") from error
    for path, old, new in files:
        if _digest(content_of(path)) not in (old, new, None):
            raise InputError(
                f"{path} was edited, but an interrupted command still has to replace it. "
                "Move it aside, run this command again, and then redo the edit."
            )
    try:
        if gitlink:  # first, since it is the step that another program can block
            gitlink.stage(folder)
    except KernelWheelsError:
        if not begun:
            (pending / _JOURNAL).unlink()
        raise
    for index, (path, _, new) in enumerate(files):
        if new is None:
            path.unlink(missing_ok=True)
        elif (pending / str(index)).exists():
            _move(pending / str(index), path)
    if gitlink:
        gitlink.follow(folder)
    (pending / _JOURNAL).unlink()
    shutil.rmtree(pending, ignore_errors=True)


def _own_path(folder: Path, name: str) -> Path:
    parts = PurePosixPath(name).parts
    if parts[:2] not in (("kernels", folder.name), ("patches", folder.name)) or ".." in parts:
        raise ValueError(f"{name!r} is not a file of this recipe")
    return folder.parent.parent / name


def _move(staged: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        staged.replace(path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        write_whole(path, staged.read_bytes())


def _main(folder: Path) -> None:
    try:
        (folder / _PENDING / _STAGED).replace(folder / _PENDING / _JOURNAL)
        _finish(folder, begun=False)
    except (KernelWheelsError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
