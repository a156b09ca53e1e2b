"""Asks a Python what its torch, driver and devices are, and which wheels they can run."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

from build_tools._util import InputError, ToolchainError
from build_tools._util.process import run
from build_tools._util.tool_files import tool_files

_CHILD = Path(__file__).parent / "children/machine.py"


class FoundDevice(TypedDict):
    name: str
    capability: str
    archs: list[str]  # those of the wheel that run on it
    unfit: str | None


class Verdict(TypedDict):
    problem: str | None  # why no device here can run the wheel
    devices: list[FoundDevice]


class Machine(TypedDict):
    python: str
    processor: str
    glibc: str
    torch: str | None
    torch_cuda: str | None
    why_no_torch: str
    verdicts: list[Verdict]  # one for each record, if there is a torch


def find_python(given: str | os.PathLike[str] | None) -> str:
    """By default that of the active virtual environment, or else this one."""
    path = Path(given or os.environ.get("VIRTUAL_ENV") or sys.executable).expanduser()
    if found := shutil.which(path / "bin/python" if path.is_dir() else path):
        return str(Path(found).absolute())
    raise InputError(f"--python: {path} is neither a program nor a virtual environment")


def ask_machine(
    python: str, records: Sequence[Mapping[str, Any]], environment: Mapping[str, str] | None = None
) -> Machine:
    files = tool_files()
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-machine-") as scratch:
        Path(scratch, "records.json").write_text(json.dumps(records))
        for backend in {record["backend"] for record in records}:
            (package := Path(scratch, f"checks_{backend}")).mkdir()
            for name in ("_devices.py", "_record.py"):
                (package / name).write_bytes(files[f"runtime/{name}"])
            checks = files.get(f"_backends/{backend}/load_checks.py", b"")
            (package / "_load_checks.py").write_bytes(checks)
        run([python, _CHILD, scratch], failure=ToolchainError, env=environment)
        if not Path(scratch, "machine.json").exists():
            raise InputError(f"--python: {python} is not a Python")
        return cast(Machine, json.loads(Path(scratch, "machine.json").read_bytes()))
