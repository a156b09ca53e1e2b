"""An aarch64 Python with a real aarch64 torch, which runs here under qemu."""

import shlex
import sys

from filelock import FileLock

from build_tools import Options, Reporter
from build_tools._toolchains.model import versions
from build_tools._toolchains.unlocked import find_emulator

from helpers import SHARED_CACHE, write_files
from helpers.programs import conda_program
from helpers.wheels import output_of

TORCH = "2.10.0"  # the last release whose aarch64 wheel on PyPI does not need CUDA's libraries
_CPU = "neoverse-n1"  # twice as fast as qemu's default, which emulates pointer authentication
_PACKAGES = ("numpy", "pytest", "hypothesis", "psutil")
_TORCH_NEEDS = ("filelock", "fsspec", "jinja2", "networkx", "setuptools", "sympy")
_TAGS = ("manylinux2014_aarch64", "manylinux_2_27_aarch64", "manylinux_2_28_aarch64")


def aarch64_python():
    """A virtual environment's `python`. It is a script, so child processes need no binfmt_misc."""
    emulator = find_emulator("aarch64", Options(cache=SHARED_CACHE).open_cache(Reporter()))
    version = versions()["emulated_python"]
    folder = SHARED_CACHE / "test-environments" / f"aarch64-python{version}-torch{TORCH}"
    python, site = folder / "bin/python", folder / f"lib/python{version}/site-packages"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not python.exists():
            pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-compile"]
            pip += ["--upgrade", f"--target={site}", f"--python-version={version}"]
            pip += [f"--platform={tag}" for tag in _TAGS]
            # pip would judge torch's requirements by this machine, and add x86-64's CUDA.
            output_of(*pip, "--no-deps", f"torch=={TORCH}")
            output_of(*pip, "typing-extensions", *_TORCH_NEEDS, *_PACKAGES)
            # Under qemu, compiling torch's bytecode would run past the smoke test's time limit.
            native = conda_program(f"python{version}", f"python {version}.*")
            output_of(native, "-m", "compileall", "-q", "-x", "/(tests|_internal)/", site)
        *qemu, real = emulator.command
        command = shlex.join(map(str, [*qemu, "-cpu", _CPU, "-0", python, real]))
        script = f'#!/bin/sh\nunset PYTHONDONTWRITEBYTECODE\nexec {command} "$@"\n'
        write_files(folder, {"pyvenv.cfg": f"home = {real.parent}\n", "bin/python": script})
        python.chmod(0o755)
    return python
