"""Runs the commands in a scratch copy of the patched fork, and caches the files that they write."""

import functools
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from build_tools._build.generate import programs
from build_tools._patches.changes import Changes, changed
from build_tools._plan.model import Generated, Generation
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import GenerateSettings, Recipe
from build_tools._recipe.write import plain
from build_tools._sources.sync import EPOCH, sync, tree_entries
from build_tools._sources.tree import Budget, Tree
from build_tools._util import BuildError, Cache, ToolchainError
from build_tools._util.checksums import checked_folder, walk
from build_tools._util.files import File, fingerprint, is_executable, sha256
from build_tools._util.process import start

_KIND, _ABOUT = "generated", "about.json"
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME")
_SHOWN_LINES = 12


class GenerateError(BuildError):
    def __init__(self, recipe: Recipe, index: int, cause: str) -> None:
        missing = re.findall(r"(?m)^ModuleNotFoundError: No module named '(\w+)", cause)
        self.index, self.missing_module = index, next(reversed(missing), None)
        if self.missing_module:
            cause += f"\nAdd the conda-forge package that has {missing[-1]} to its `requires`."
        command = shlex.join(recipe.generate[index].run)
        super().__init__(f"{recipe.path}: generate[{index}]: `{command}` {cause}")


def generate(
    recipe: Recipe, tree: Tree, cache: Cache, reuses: bool = True
) -> tuple[Tree, Generation]:
    """Nothing tells which files a command read, so the key has all of them."""
    toolchains = programs.pinned_programs(recipe, cache)
    pinned = next(iter(toolchains.values()), None)
    fill = functools.partial(_fill, recipe=recipe, tree=tree, pinned=pinned, cache=cache)
    with ExitStack() as stack:
        if reuses:
            key = fingerprint(tree.fingerprint, plain(recipe.generate), programs.identity(pinned))
            folder, _ = checked_folder(cache, _KIND, key, fill)
        else:
            fill(folder := Path(stack.enter_context(tempfile.TemporaryDirectory())))
        steps, stored = [], json.loads((folder / _ABOUT).read_bytes())
        for command, about in zip(recipe.generate, stored, strict=True):
            changes = {
                path: entry and File((folder / entry[0]).read_bytes(), entry[1])
                for path, entry in about.items()
            }
            tree = changed(tree, changes)
            steps.append(Generated(command.run, tuple(changes), fingerprint(about)))
    return tree, Generation(tuple(steps), toolchains)


def _fill(
    entry: Path, recipe: Recipe, tree: Tree, pinned: LockedToolchain | None, cache: Cache
) -> None:
    about = []
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-generate-") as folder:
        scratch = Path(folder).resolve()
        sync(scratch / "work", tree_entries(tree, "fork"))
        root, tools = scratch / "work/fork", programs.bin_folder(pinned, scratch, cache)
        for index, command in enumerate(recipe.generate):
            cache.reporter.note(f"running `{shlex.join(command.run)}` in a copy of the fork")
            try:
                _run(command, root, _environment(scratch, tools), scratch / "output")
                changes = _changes(tree, root)
            except ValueError as error:
                cause = str(error).replace(f"{root}/", "")
                raise GenerateError(recipe, index, cause) from error
            tree = changed(tree, changes)
            about.append({p: f and (sha256(f.content), f.executable) for p, f in changes.items()})
            for file in filter(None, changes.values()):
                (entry / sha256(file.content)).write_bytes(file.content)
    (entry / _ABOUT).write_text(json.dumps(about))


def _environment(scratch: Path, tools: Path) -> dict[str, str]:
    """Without the user's variables, which the key does not have."""
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **dict.fromkeys(("HOME", "TMPDIR"), str(scratch)),
        **dict.fromkeys(("PYTHONDONTWRITEBYTECODE", "PYTHONNOUSERSITE", "PYTHONUTF8"), "1"),
        "LC_ALL": "C.UTF-8",
        "PATH": os.pathsep.join((str(tools), *os.get_exec_path())),
        "PYTHONHASHSEED": "0",
        "SOURCE_DATE_EPOCH": str(EPOCH),
        "TZ": "UTC0",
    }


def _run(command: GenerateSettings, root: Path, env: Mapping[str, str], log: Path) -> None:
    if not (cwd := root / command.cwd).is_dir():
        raise ValueError(f"cannot run: the fork has no folder {command.cwd}")
    with log.open("w+b") as output:
        streams: dict[str, Any]
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
        try:
            process = start(command.run, cwd=cwd, env={**env, **command.env}, **streams)
        except (ToolchainError, OSError) as error:
            raise ValueError(
                f"cannot run {command.run[0]}: {error.__cause__ or error}. Name its package in "
                "`requires`. If it is a script, put its interpreter first."
            ) from error
        try:
            status = process.wait()
        finally:
            process.kill()
        output.seek(max(0, output.tell() - 8192))
        lines = output.read().decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
    if status:
        shown = (line for line in lines if not line.startswith("Traceback ("))  # it is not ours
        raise ValueError("\n".join([f"ended with status {status}", *shown]))


def _changes(tree: Tree, root: Path) -> Changes:
    found: dict[str, File | None] = dict.fromkeys(tree.files)
    budget = Budget("the fork with its generated files")
    for name, entry in walk(root, lambda _: True):
        path = Path(entry)
        if entry.is_symlink() and tree.links.get(name) == str(path.readlink()):
            continue
        if name in tree.links or not path.is_file() or root not in path.resolve().parents:
            raise ValueError(f"made {name}, which is not a file of the fork. Let it write a copy.")
        budget.spend(path.stat().st_size)
        # The folder's name differs in each run, and a "generated by" comment may have it.
        content = path.read_bytes().replace(os.fsencode(root), b".")
        if name in tree.file_set and sha256(content) == tree.digest(name):
            del found[name]
        else:
            found[name] = File(content, is_executable(path.stat().st_mode))
    return dict(sorted(found.items()))
