"""A hash of a unit's preprocessed code, remembered for as long as it reads the same files."""

import os
import re
import string
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from build_tools._backends.step import Unit
from build_tools._build.children.step import depfile_names
from build_tools._build.compile.read_files import Digests
from build_tools._build.context import Build
from build_tools._build.driver import build_environment
from build_tools._util.files import fingerprint, sha256
from build_tools._util.process import Command, attempt

# Line numbers and times would differ although no code does.
_PREPROCESS = ("-E", "-w", "-D__LINE__=0", "-D__TIME__=0", "-D__TIMESTAMP__=0")
_MARKER = re.compile(rb"\n# \d+ .*")
_STRING = re.compile(rb'("(?:\\.|[^"\\\n])*")')
_WHITESPACE = string.whitespace.encode()

# By a hash of the command: for each run, the files that it read and the hash of its code.
Runs = dict[str, list[tuple[dict[str, str | None], str]]]


@dataclass(frozen=True)
class Project:
    """A staged version of the fork."""

    root: Path
    units: Mapping[Unit, Unit]  # what is compiled there for each unit of the plan
    listing: str
    digests: Digests = field(default_factory=Digests)


class CodeDigests:
    def __init__(self, build: Build, earlier: Runs) -> None:
        self._build, self._earlier = build, earlier
        self.used: Runs = {}

    def remembered(self, command: Command, project: Project) -> str | None:
        key = fingerprint(command, project.listing)
        for read, code in (*self.used.get(key, ()), *self._earlier.get(key, ())):
            if all(project.digests[str(project.root / n)] == known for n, known in read.items()):
                return self._keep(key, read, code)
        return None

    def of(self, command: Command, project: Project) -> tuple[str | None, str]:
        """None and the compiler's output, if it fails."""
        if code := self.remembered(command, project):
            return code, ""
        with tempfile.NamedTemporaryFile(dir=self._build.scratch, suffix=".d") as depfile:
            # nvcc refuses -MD beside -E. The path is relative, since a comma would end it.
            relative = os.path.relpath(depfile.name, project.root)
            whole = (*command, *_PREPROCESS, f"-Wp,-MD,{relative}")
            done = attempt(whole, cwd=project.root, env=build_environment(self._build))
            if done.returncode:
                return None, done.stderr.decode(errors="replace")
            names = depfile_names(Path(depfile.name).read_bytes())
        code = sha256(_normalized(done.stdout))
        if read := self._outside_toolchain(names, project):
            self._keep(fingerprint(command, project.listing), read, code)
        return code, ""

    def _outside_toolchain(self, names: Sequence[str], project: Project) -> dict[str, str | None]:
        """Empty unless each of them can be found again."""
        toolchain = tuple(f"{folder}/" for folder in self._build.toolchain.folders)
        own = (name for name in names if not name.startswith(toolchain))
        read = {name: project.digests[str(project.root / name)] for name in own}
        return read if all(read.values()) else {}

    def _keep(self, key: str, read: dict[str, str | None], code: str) -> str:
        if (read, code) not in (runs := self.used.setdefault(key, [])):
            runs.append((read, code))
        return code


def _normalized(preprocessed: bytes) -> bytes:
    """Without line markers, and without whitespace outside strings."""
    parts = _STRING.split(_MARKER.sub(b"", b"\n" + preprocessed))
    parts[::2] = (code.translate(None, _WHITESPACE) for code in parts[::2])
    return b"".join(parts)
