"""Runs of every command, on inputs that leave few of the lists in its JSON empty.

A scenario takes an empty folder, a way to run a command under a name, and the example recipes'
wheels. Add runs freely, but never change one that is recorded.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from surface import json_shapes

Wheels = Callable[[str], Path]
Run = Callable[[str, list[object]], Any]  # returns the JSON

_SETUP = """\
import os
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
os.environ.get("%s")
flags = {"nvcc": [%s, "-DTILE=1"]}
if os.name == "nt":
    flags["nvcc"].append("-D%s")
extension = CUDAExtension("demo._C", ["csrc/api.cpp", "csrc/k.cu"], extra_compile_args=flags)
setup(name="demo", version="1.0", packages=["demo"], ext_modules=[extension])
"""
_API = """\
#include <torch/extension.h>
%s { return 1; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f); }
"""
_LINES = "".join(f"int line_{n}();\n" for n in range(20))
_TABLE = "heads,knl_name,co_name\n"
_FORK = {
    "LICENSE": "Do as you like.\n",
    "setup.py": _SETUP % ("DEMO_FAST", '"-gencode=arch=compute_90,code=sm_90"', "NARROW"),
    "demo/__init__.py": "",
    "csrc/api.cpp": '#include "lines.h"\n' + _API % "int f(int a)",
    "csrc/k.cu": "#ifndef NARROW\n__global__ void k() { TILE; }\n#endif\n",
    "csrc/lines.h": _LINES,
    "csrc/gone.cpp": "int gone() { return 0; }\n",
    "csrc/old.cpp": _LINES.replace("line", "moved"),
    "csrc/blackwell/b.cu": "__global__ void b() {}\n",
    "hsa/gfx942/t.csv": _TABLE + "16,a,a.co\n",
    "hsa/gfx942/a.co": "",
    "cann/CMakeLists.txt": "",
    "cann/attention/op_host/attention.cpp": "",
}
_NEXT_FORK = {
    "LICENSE": "Ask first.\n",
    "setup.py": _SETUP % ("DEMO_SLOW", '"-gencode=arch=compute_120,code=sm_120"', "WIDE"),
    "csrc/api.cpp": '#include "lines.h"\n' + _API % "int f(int a, int b)",
    "csrc/k.cu": "#define DEBUG 1\n#ifndef WIDE\n__global__ void k() { TILE; }\n#endif\n",
    "csrc/gone.cpp": None,
    "csrc/old.cpp": None,
    "csrc/new.cpp": _FORK["csrc/old.cpp"],
    "csrc/added.cpp": "#ifdef DEMO_LIBTORCH_ONLY\nfloat added;\n#endif\n",
    "csrc/more/untaken.cu": "__global__ void untaken() {}\n",
    "hsa/gfx942/t.csv": _TABLE + "32,b,b.co\n",
}
_HEAD = 'format = 1\nwheel = { name = "%s", version = "1.0", packages = ["demo"] }\n'
_CUDA = """\
library = { module = "demo._C", backend = "cuda", archs = ["90a", "80"], defines = ["TILE=1"] }
features.blackwell = {}
units = [
  { sources = ["csrc/*.cpp"] },
  { sources = ["csrc/*.cu"], archs = ["90a"] },
  { sources = ["csrc/blackwell/*.cu"], feature = "blackwell" },
]
"""
_ROCM = """\
library = { module = "demo._C", backend = "rocm", archs = ["gfx942"] }
units = [{ sources = ["csrc/api.cpp"] }]
tables.attention = { csv = "hsa/{arch}/t.csv" }
"""
_ASCEND = """\
library = { module = "demo._C", backend = "ascend", archs = ["A2"] }
units = [{ sources = ["csrc/api.cpp"] }]
op_package = { project = "cann", operators = ["attention"] }
"""
_CPU = 'library = { module = "demo._C", backend = "cpu" }\nunits = [{ sources = ["csrc/*.cpp"] }]\n'


def _write(folder: Path, files: Mapping[str, str | None]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).write_text(text)


def _git(folder: Path, *arguments: str) -> str:
    settings = ("user.name=Test", "user.email=test@example.org", "protocol.file.allow=always")
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(command, cwd=folder, env=env, text=True).strip()


def _commit(folder: Path, files: Mapping[str, str | None]) -> str:
    _write(folder, files)
    if not (folder / ".git").exists():
        _git(folder, "init", "--quiet", "--initial-branch=main")
    _git(folder, "add", "--all")
    _git(folder, "commit", "--quiet", "--message=Change")
    return _git(folder, "rev-parse", "HEAD")


def _workspace(folder: Path, **recipes: str) -> list[object]:
    """Recipes of a fork that has a nested submodule. Returns the arguments that choose it."""
    fork = folder / "fork"
    _commit(folder / "nested", {"nested.h": "// 1\n"})
    _commit(fork, _FORK)
    _git(fork, "submodule", "add", "--quiet", str(folder / "nested"), "third_party")
    source = f'source = {{ git = "{fork}", commit = "{_commit(fork, {})}" }}\n'
    for name, text in recipes.items():
        _write(folder, {f"kernels/{name}/kernel.toml": _HEAD % name + source + text})
    return ["-C", folder]


def _add_patch(run: Run, here: list[object], name: str) -> None:
    tree = Path(run("patch edit", [*here, "patch", "edit", name])["tree"])
    _commit(tree, {"csrc/lines.h": _LINES + "int ours();\n"})
    run("patch save", [*here, "patch", "save", name])


def planning(folder: Path, run: Run, wheels: Wheels) -> None:
    here = _workspace(folder, cuda=_CUDA, rocm=_ROCM, ascend=_ASCEND)
    _add_patch(run, here, "cuda")
    for name in ("cuda", "rocm", "ascend"):
        run(f"plan {name}", [*here, "plan", name])
    run("matrix", [*here, "matrix", "--runners", "sm_90"])
    run("sdist", [*here, "sdist", "cuda"])
    run("doctor", [*here, "doctor"])
    run("bad input", [*here, "plan", "absent"])
    with mock.patch.dict(os.environ, CXX=str(folder / "absent")):
        run("missing tool", [*here, "build", "cuda", "--toolchain", "system"])
    cache = ["--cache", folder / "cache"]
    run("plan in a new cache", [*here, "plan", "rocm", *cache])
    run("cache", ["cache", *cache])
    run("cache prune", ["cache", "prune", "--older-than", "0", *cache])
    shutil.rmtree(folder / "fork")
    run("failed download", [*here, "plan", "rocm", *cache])


def adding(folder: Path, run: Run, wheels: Wheels) -> None:
    here = _workspace(folder)
    _commit(folder / "fork", {"csrc/api.cpp": "namespace at {}\nat::TensorIterator iterator;\n"})
    source = ["--git", folder / "fork", "--pin", "main"]
    run("add", [*here, "add", "new", *source, "--abi", "stable"])


def bumping(folder: Path, run: Run, wheels: Wheels) -> None:
    # A unit that is listed by name makes the bump edit the recipe when that file moves.
    recipe = _CUDA.replace('"csrc/*.cpp"', '"csrc/old.cpp", "csrc/[ag]*.cpp"')
    here, fork = _workspace(folder, cuda=recipe), folder / "fork"
    _add_patch(run, here, "cuda")
    first = _git(fork, "rev-parse", "HEAD")
    _commit(folder / "nested", {"nested.h": "// 2\n"})
    _git(fork / "third_party", "pull", "--quiet")
    _commit(fork, _NEXT_FORK)
    run("bump --check", [*here, "bump", "--check"])
    run("bump", [*here, "bump", "--pin", "main"])
    back = ["--pin", first, "--allow-downgrade", "--dry-run"]
    run("bump to an older pin", [*here, "bump", *back])
    _commit(fork, {"csrc/lines.h": _LINES + "int theirs();\n"})
    run("bump with a conflict", [*here, "bump", "--pin", "main"])
    run("bump --abort", [*here, "bump", "--abort"])


def reading_wheels(folder: Path, run: Run, wheels: Wheels) -> None:
    cpu, cuda = wheels("example"), wheels("example_cuda")
    run("audit", ["audit", cuda, "--kernels"])
    run("audit --against", ["audit", cpu, "--against", cuda])
    shutil.copy(cpu, folder)
    run("index", ["index", folder])


def compiling(folder: Path, run: Run, wheels: Wheels) -> None:
    here = _workspace(folder, cpu=_CPU, cuda=_CUDA)
    _add_patch(run, here, "cpu")
    run("patch check", [*here, "patch", "check", "cpu"])
    run("build --timings", [*here, "build", "cuda", "--timings", "--reuse", "none"])
    wheel = run("build", [*here, "build", "cpu", "--reuse", "objects"])["wheels"][0]["wheel"]
    run("audit --against", ["audit", wheel, "--against", wheels("example")])
    run("rebuild", ["rebuild", wheel, "--source", folder / "fork"])
    _commit(folder / "fork", {"README.md": ""})
    run("bump --verify", [*here, "bump", "cpu", "--pin", "main", "--verify"])


def running(folder: Path, run: Run, wheels: Wheels) -> None:
    wheel = wheels("example")
    smoke = ["smoke", wheel, "--case", "add_scaled", "--compile-backend", "aot_eager"]
    run("smoke", smoke)
    run("smoke --compare", [*smoke, "--compare", wheel, "--threshold", "1e9"])


QUICK = (planning, adding, bumping, reading_wheels)
SLOW = (compiling, running)  # these compile code or import torch


def shapes(
    scenario: Callable[[Path, Run, Wheels], None], folder: Path, wheels: Wheels
) -> dict[str, json_shapes.Shape]:
    found = {}

    def run(name: str, arguments: list[object]) -> Any:
        code, printed = json_shapes.run_command(*arguments)
        found[name] = json_shapes.describe(code, printed)
        return printed

    scenario(folder, run, wheels)
    return found
