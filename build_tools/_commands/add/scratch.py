"""A temporary copy of the fork in which its own build scripts may run."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from build_tools._recipe.model import FurtherSourceSettings
from build_tools._sources.tree import Tree
from build_tools._util import BuildError
from build_tools._util.process import start

TIME_LIMIT_S = 300
CHILDREN = Path(__file__).parent / "children"
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONUSERBASE")
_SHOWN_LINES = 12
_STUBS = {"python": r"python3?", "compiler": r".*(cc|\+\+)"}  # scripts in children/


@dataclass
class Scratch:
    folder: Path
    tree: Tree
    sources: dict[str, tuple[FurtherSourceSettings, Tree]] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.folder / "fork"

    def stub_tools(self, subfolder: str, outputs: Mapping[str, str | None]) -> Path:
        """Installs the stub script under each name, with what it prints. Returns the folder."""
        tools = self.folder / subfolder / "bin"
        tools.mkdir(parents=True, exist_ok=True)
        for name, output in outputs.items():
            kind = next((k for k, names in _STUBS.items() if re.fullmatch(names, name)), "tool")
            shutil.copyfile(CHILDREN / f"{kind}.sh", tools / name)
            (tools / name).chmod(0o755)
            if output:
                (tools / f"{name}.out").write_text(f"{output}\n")
        return tools

    def environment(self, machine: Mapping[str, object], *tools: Path) -> dict[str, str]:
        """Leaves out the user's variables, so that no setting or secret reaches the recipe."""
        import cmake

        programs = ("git", "curl", "wget", "pip", "pip3", "python", "python3")
        offline = self.stub_tools("offline", dict.fromkeys(programs))
        modules = filter(None, (str(CHILDREN / "site"), os.environ.get("PYTHONPATH")))
        return {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            "HOME": os.environ.get("HOME", str(self.folder)),
            "KERNEL_WHEELS_CHILDREN": str(CHILDREN),
            "KERNEL_WHEELS_COMMIT": self.tree.pin.get("commit", ""),
            "KERNEL_WHEELS_EVENTS": str(self.folder / "events"),
            "KERNEL_WHEELS_FORK": str(self.root),
            "KERNEL_WHEELS_MACHINE": json.dumps(machine),
            "KERNEL_WHEELS_PYTHON": sys.executable,
            "LC_ALL": "C.UTF-8",
            "PATH": os.pathsep.join(
                map(str, (*tools, offline, *os.get_exec_path(), cmake.CMAKE_BIN_DIR))
            ),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "0",  # scripts iterate over sets of archs and files
            "PYTHONPATH": os.pathsep.join(modules),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
            "TMPDIR": str(self.folder),
        }

    def run(self, what: str, command: Sequence[str | Path], env: Mapping[str, str]) -> str:
        """Returns the last lines of its output. Kills any process that it leaves running."""
        (self.folder / "events").write_bytes(b"")
        with (self.folder / "output").open("w+b") as output:
            process = start(
                command,
                cwd=self.root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            try:
                process.wait(TIME_LIMIT_S)
            except subprocess.TimeoutExpired:
                raise BuildError(
                    f"{what} ran past the limit of {TIME_LIMIT_S} s. If it compiles, "
                    "pass its compile_commands.json with --compile-commands."
                ) from None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(max(0, output.tell() - 8192))
            text = output.read().decode(errors="replace").replace(f"{self.root}/", "")
        return "\n".join(text.strip().splitlines()[-_SHOWN_LINES:])

    @property
    def output(self) -> str:
        """All that the last run printed."""
        return (self.folder / "output").read_text(errors="replace")

    def events(self, kind: str) -> list[Any]:
        """What the processes of the last run reported."""
        events = map(json.loads, (self.folder / "events").read_bytes().splitlines())
        return [event[kind] for event in events if kind in event]

    def fill(self) -> None:
        """Makes the copy, and drops whatever an earlier run did to it."""
        tree = self.tree
        if self.root.exists():
            # A script may have made folders that it cannot remove.
            used = self.root.rename(tempfile.mkdtemp(dir=self.folder))
            shutil.rmtree(used, ignore_errors=True)
        _copy(tree, self.root)

    def add_source(self, name: str, settings: FurtherSourceSettings, tree: Tree) -> Path:
        """Returns its folder in the copy."""
        self.sources[name] = settings, tree
        self.tree = self.tree.with_folder(f"@{name}", tree)
        _copy(tree, self.root / f"@{name}")
        return self.root / f"@{name}"

    def content(self, path: Path) -> bytes:
        """The copy's name differs in each run. `[[generate]]` replaces it in the same way."""
        return path.read_bytes().replace(os.fsencode(self.root), b".")

    def written_files(self) -> dict[str, bytes]:
        """The files that the scripts created or changed, by path in the fork."""
        written = {}
        for folder, _, names in os.walk(self.root):
            for path in (Path(folder, name) for name in names):
                name = path.relative_to(self.root).as_posix()
                if path.is_symlink() or not path.is_file():
                    continue
                is_known = name in self.tree.file_set
                if (
                    is_known
                    and path.stat().st_mtime == Path(self.tree.on_disk(name)).stat().st_mtime
                ):
                    continue
                content = self.content(path)
                if not is_known or content != self.tree.read(name):
                    written[name] = content
        return written


def _copy(tree: Tree, folder: Path) -> None:
    for name in tree.folders | {"."}:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name in tree.files:
        shutil.copy2(tree.on_disk(name), folder / name)
    for name, target in tree.links.items():
        (folder / name).symlink_to(target)


@contextlib.contextmanager
def scratch_copy(tree: Tree) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-add-") as folder:
        scratch = Scratch(Path(folder).resolve(), tree)
        scratch.fill()
        yield scratch
