"""Installs a wheel's file into a Python, with pip or uv."""

import importlib.util
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from build_tools._util import KernelWheelsError, ToolchainError
from build_tools._util.process import attempt, run

Installer = Literal["auto", "pip", "uv"]


def install_command(python: str, installer: Installer) -> list[str]:
    """An environment that uv has made has no pip of its own."""
    has_pip = "import importlib.util as u; raise SystemExit(not u.find_spec('pip'))"
    if installer != "uv" and attempt([python, "-c", has_pip]).returncode == 0:
        return [python, "-m", "pip", "install", "--disable-pip-version-check"]
    uv = shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)
    if installer != "pip" and uv:
        return [uv, "pip", "install", "--python", python]
    if installer != "uv" and importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "--python", python, "install"]
    wanted = {"auto": "pip or uv"}.get(installer, installer)
    raise ToolchainError(f"there is no {wanted} to install into {python} with. Install it first.")


def install_file(command: Sequence[str], wheel: Path, *options: str) -> None:
    run([*command, *options, wheel], failure=KernelWheelsError)
