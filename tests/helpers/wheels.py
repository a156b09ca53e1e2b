"""Built wheels: looking inside them and running them."""

import functools
import importlib
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from helpers import REPOSITORY, SHARED_CACHE, computed_once
from helpers.fork_server import python_with_torch, python_with_torch_compile

PROBES = REPOSITORY / "tests/forks"
PREBUILT = "KERNEL_WHEELS_TEST_WHEELS"


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def run_python(code, *sites, forked=True):
    if not forked:
        python = sys.executable
    elif "torch.compile" in code:
        python = python_with_torch_compile()
    else:
        python = python_with_torch()
    path = os.pathsep.join(map(str, sites))
    return output_of(python, "-c", code, env={**os.environ, "PYTHONPATH": path}).strip()


class Wheel:
    def __init__(self, path):
        self.path = path
        self._scratch = tempfile.TemporaryDirectory()
        self.site = Path(self._scratch.name)
        with zipfile.ZipFile(path) as archive:
            self.names = archive.namelist()
            archive.extractall(self.site)
        [record] = self.site.rglob("kernel-wheels.json")
        [self.library] = record.parent.glob("lib*.so")
        self.record = json.loads(record.read_text())

    def python(self, code, *also, forked=True):
        """What `code` prints in a new process that has this wheel, and the wheels in `also`.

        A forked process has torch imported already; see `fork_server`.
        """
        sites = [wheel.site for wheel in (self, *also)]
        return run_python(code, *sites, forked=forked)

    def error_of(self, statement):
        return self.python(
            f"try:\n {statement}\nexcept Exception as e:\n print(type(e).__name__, e)"
        )

    def module(self, name):
        sys.path.insert(0, str(self.site))
        try:
            return importlib.import_module(name)
        finally:
            sys.path.remove(str(self.site))

    @functools.cached_property
    def imports(self):
        return output_of("nm", "-DC", "--undefined-only", "-j", self.library).splitlines()

    @property
    def unstable_imports(self):
        return [name for name in self.imports if re.search(r"\b(at|c10|torch)::|^_?Py", name)]

    def cuobjdump(self, *options):
        tool = next(SHARED_CACHE.glob("toolchains/compilers-*/bin/cuobjdump"))
        return output_of(tool, *options, self.library)

    @property
    def machine_code(self):
        """The archs that cuobjdump finds, with `a` and `f` told apart."""
        return set(re.findall(r"Fatbin elf code:\n=+\narch = (\w+)", self.cuobjdump("-res-usage")))


class WheelSource:
    def __init__(self, folder):
        self._folder = folder
        self._wheels = {}

    def __call__(self, recipe, distribution):
        if recipe not in self._wheels:
            if prebuilt := os.environ.get(PREBUILT):
                [path] = Path(prebuilt).glob(f"{distribution}-*.whl")
            else:
                path = computed_once(self._folder, recipe, lambda: str(self._build(recipe)))
            self._wheels[recipe] = Wheel(Path(path))
        return self._wheels[recipe]

    def _build(self, name):
        import build_tools

        if name.endswith("_variant"):
            variants = runpy.run_path(REPOSITORY / "benchmarks/fp8/variants.py")
            return variants["build_variant"](name.removesuffix("_variant"), self._folder)
        if (PROBES / "kernels" / name).exists():
            workspace = shutil.copytree(PROBES, self._folder / name, dirs_exist_ok=True)
            return build_tools.build(build_tools.load_recipe(name, workspace)).wheel
        recipe = build_tools.load_recipe(name, REPOSITORY)
        return build_tools.build(recipe, out=self._folder, locked=True).wheel


def skip_optimizing_the_bridge(monkeypatch):
    """For a test that must compile a bridge of its own, which takes a third as long this way."""
    from build_tools._build.compile import commands

    monkeypatch.setattr(commands, "_BRIDGE_FLAGS", (*commands._BRIDGE_FLAGS, "-O0"))
