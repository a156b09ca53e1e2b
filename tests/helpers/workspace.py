"""Generated workspaces, and the command line run on them."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from helpers import write_files

API = """
#include <torch/extension.h>
int answer();
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("answer", &answer); }
"""
ANSWER = "// The answer.\nint answer() {\n  return 42;\n}\n"
FORK = {
    "LICENSE": "Do as you like.\n",
    "csrc/api.cpp": API,
    "csrc/answer.cpp": ANSWER,
    "demo/__init__.py": "from demo._C import *\n",
}


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, code, *phrases):
        assert self.code == code, self.err
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert phrase in self.err, self.err
        return True


def run_cli(*arguments):
    from build_tools._cli.main import main

    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Run(code, out.getvalue(), err.getvalue())


class Workspace:
    """Has one recipe, `demo`, and by default a local fork of one function."""

    def __init__(self, root):
        self.root = root
        self.fork = root / "fork"
        self.folder = root / "kernels/demo"
        self.recipe_path = self.folder / "kernel.toml"
        self.lock_path = self.folder / "kernel.lock"
        self.write_fork(FORK)
        self.recipe()

    def write(self, files):
        write_files(self.root, files)

    def write_fork(self, files):
        write_files(self.fork, files)

    def recipe(self, *, wheel=(), library=(), **tables):
        import tomlkit

        document = {
            "format": 1,
            "wheel": {"name": "demo", "version": "1.0", "packages": ["demo"], **dict(wheel)},
            "source": {"path": "../../fork"},
            "library": {"module": "demo._C", "backend": "cpu", **dict(library)},
            "units": [{"sources": ["csrc/*.cpp"]}],
            **tables,
        }
        write_files(self.folder, {"kernel.toml": tomlkit.dumps(document)})

    def patch(self, content, name="0001-change.patch"):
        self.write({f"patches/demo/{name}": content})

    def load(self):
        import build_tools

        return build_tools.load_recipe("demo", self.root)

    def fetch(self, **options):
        import build_tools

        return build_tools.fetch(self.load(), build_tools.Options(**options))

    def run(self, command, *options):
        return run_cli("-C", self.root, command, "demo", *options)

    def spawn(self, command, *options, **popen):
        line = [sys.executable, "-m", "build_tools", "-C", self.root, command, "demo", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(line, **pipes | popen)

    def plan(self, *options):
        result = self.run("plan", "--json", *options)
        assert result.code == 0, result.err
        return result.json

    def build(self, *options):
        from helpers.wheels import Wheel

        self.last = self.run("build", "--json", *options)
        assert self.last.code == 0, self.last.err
        return Wheel(Path(self.last.json["wheels"][0]["wheel"]))

    @property
    def wheels(self):
        return sorted(path.name for path in self.root.glob("wheels/*"))
