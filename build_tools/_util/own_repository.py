"""A git repository that the tool makes for itself, where no user setting applies."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from build_tools._util.errors import KernelWheelsError
from build_tools._util.files import File
from build_tools._util.git import isolated_environment, read_blobs
from build_tools._util.process import Command, run, start

FILE_MODE, EXECUTABLE_MODE, LINK_MODE, GITLINK_MODE = "100644", "100755", "120000", "160000"

_AUTHOR = b"kernel-wheels <> 946684800 +0000"
# A fork's own .gitattributes must not convert what is compared or saved.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff\n"

# Content, the id of a blob that the repository has or borrows, or None to delete.
Entry = bytes | File | str | None


@dataclass
class CommitWriter:
    _stream: IO[bytes]
    commit: str = ""  # known once the block has ended

    def put(self, path: str, entry: Entry, mode: str = FILE_MODE) -> None:
        name = re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
        if isinstance(entry, File):
            mode = EXECUTABLE_MODE if entry.executable else FILE_MODE
            entry = entry.content
        if entry is None:
            self._stream.write(b'D "%s"\n' % name)
        elif isinstance(entry, str):
            self._stream.write(b'M %s %s "%s"\n' % (mode.encode(), entry.encode(), name))
        else:
            self._stream.write(b'M %s inline "%s"\n' % (mode.encode(), name))
            self._stream.write(b"data %d\n%s\n" % (len(entry), entry))


@dataclass(frozen=True)
class OwnRepository:
    folder: Path

    @classmethod
    def create(cls, folder: Path, borrowing: Iterable[Path] = ()) -> "OwnRepository":
        """`borrowing` lists the object folders of other repositories, used as git alternates."""
        repository = cls(folder)
        (folder / ".git/info").mkdir(parents=True)
        repository.git("init", "--quiet", "--template=", "--initial-branch=patches")
        (folder / ".git/info/attributes").write_text(_ATTRIBUTES)
        if lines := b"".join(os.fsencode(path) + b"\n" for path in dict.fromkeys(borrowing)):
            (repository.objects / "info/alternates").write_bytes(lines)
        return repository

    @property
    def objects(self) -> Path:
        return self.folder / ".git/objects"

    def git(self, *arguments: str, stdin: bytes = b"", **variables: str) -> str:
        environment = self._environment() | variables
        command: Command = ["git", "-C", self.folder, *arguments]
        return run(command, failure=KernelWheelsError, env=environment, stdin=stdin)

    def blobs(self, object_ids: Iterable[str]) -> Iterator[bytes]:
        return read_blobs(self.folder, object_ids)

    def commit(
        self, entries: Mapping[str, Entry], parent: str | None = None, message: bytes = b""
    ) -> str:
        with self.committing(parent, message) as writer:
            # Deletions first, since a file may take a folder's place.
            for path, entry in sorted(entries.items(), key=lambda item: item[1] is not None):
                writer.put(path, entry)
        return writer.commit

    @contextmanager
    def committing(self, parent: str | None = None, message: bytes = b"") -> Iterator[CommitWriter]:
        """The commit also becomes `refs/imported`."""
        command = ["git", "-c", "core.compression=1", "fast-import", "--quiet", "--force", "--done"]
        pipes: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with start(command, cwd=self.folder, env=self._environment(), **pipes) as process:
            assert process.stdin
            process.stdin.write(b"commit refs/imported\nmark :1\ncommitter %s\n" % _AUTHOR)
            process.stdin.write(b"data %d\n%s\n" % (len(message), message))
            process.stdin.write(f"from {parent}\n".encode() if parent else b"")
            writer = CommitWriter(process.stdin)
            with suppress(BrokenPipeError):  # git's own error message is more useful
                yield writer
            commit, stderr = process.communicate(b"\nget-mark :1\ndone\n")
        if process.returncode != 0:
            raise KernelWheelsError(f"git fast-import failed: {os.fsdecode(stderr).strip()}")
        writer.commit = commit.decode().strip()

    def _environment(self) -> dict[str, str]:
        return isolated_environment(GIT_DIR=str(self.folder / ".git"))


@contextmanager
def scratch_repository(borrowing: Iterable[Path] = ()) -> Iterator[OwnRepository]:
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-git-") as folder:
        yield OwnRepository.create(Path(folder), borrowing)
