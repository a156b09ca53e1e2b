"""Forks with a setup.py, and `add` run on them."""

from pathlib import Path

import build_tools

from helpers import write_files
from helpers.workspace import FORK, run_cli


def setup_py(extensions='CppExtension("demo._C", ["csrc/api.cpp", "csrc/answer.cpp"])', more=""):
    return (
        "from setuptools import setup\n"
        "from torch.utils.cpp_extension import CppExtension, CUDAExtension\n"
        'setup(name="demo", version="1.0", packages=["demo"], '
        f"ext_modules=[{extensions}], {more})\n"
    )


SIMPLE = FORK | {"setup.py": setup_py()}


def notes_on_the_fork(report):
    return [note for note in report["notes"] if not note.startswith("pyproject.toml")]


class Adding:
    """An empty workspace, with a fork beside it."""

    def __init__(self, folder: Path):
        self.root, self.fork = folder / "wörk space", folder / "a fork"
        self.folder = self.root / "kernels/demo"
        self.root.mkdir()

    def write(self, files):
        write_files(self.fork, files)

    def run(self, *options, source=None, check=False):
        """Only with `check` does it run the compiler, which takes seconds."""
        source = source or ("--path", self.fork)
        quick = () if check else ("--offline", "--no-check")
        return run_cli("-C", self.root, "add", "demo", *source, *quick, *options)

    def add(self, files, *options, code=0, check=False):
        self.write(files)
        result = self.run("--json", *options, check=check)
        assert result.code == code, result.err
        return result.json

    @property
    def recipe(self):
        return build_tools.load_recipe("demo", self.root)
