"""Runs `git apply` on a temporary copy of only the files that a diff names."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._patches.changes import write_files
from build_tools._util.files import File, is_executable
from build_tools._util.git import isolated_environment
from build_tools._util.process import attempt


@dataclass(frozen=True)
class Outcome:
    files: Mapping[str, File] | None  # None if the diff does not apply
    output: str

    @property
    def shifted(self) -> bool:
        return "(offset " in self.output


def _git_apply(folder: Path, diff: bytes, *options: str) -> subprocess.CompletedProcess[bytes]:
    # Inside another repository, git would skip every path and still exit 0. The user's
    # apply.whitespace and core.autocrlf would change the result.
    environment = isolated_environment(GIT_DIR=os.devnull)
    command = ["git", "apply", "--whitespace=nowarn", *options]
    return attempt(command, cwd=folder, env=environment, stdin=diff)


def named_paths(diff: bytes, strip: int) -> tuple[str, ...]:
    """Every path on either side of the diff. Raises `ValueError` if git cannot read it."""
    paths: set[str] = set()
    for direction in ((), ("--reverse",)):
        result = _git_apply(Path("/"), diff, f"-p{strip}", "--numstat", "-z", *direction)
        if result.returncode != 0:
            raise ValueError(result.stderr.decode(errors="replace").strip())
        rows = os.fsdecode(result.stdout).split("\0")[:-1]
        paths.update(row.split("\t", 2)[2] for row in rows)
    return tuple(sorted(paths))


def apply_to(files: Mapping[str, File], diff: bytes, strip: int, reverse: bool = False) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-patch-") as scratch:
        root = Path(scratch)
        write_files(root, files)
        direction = ["--reverse"] if reverse else []
        result = _git_apply(root, diff, f"-p{strip}", "--verbose", *direction)
        output = result.stderr.decode(errors="replace")
        if result.returncode != 0:
            return Outcome(None, output)
        written = list(root.rglob("*"))
        if any(path.is_symlink() for path in written):
            return Outcome(None, "error: a patch cannot create a symbolic link")
        patched = {
            str(path.relative_to(root)): File(path.read_bytes(), is_executable(path.stat().st_mode))
            for path in written
            if path.is_file()
        }
        return Outcome(patched, output)
