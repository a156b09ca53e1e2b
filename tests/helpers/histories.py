"""Generated histories of a fork that its own setup.py builds at every commit."""

from dataclasses import dataclass, field, replace

from hypothesis import strategies as st

FOLDERS = ("csrc", "csrc/ops", "src", "native/kernels")
HEADER_FOLDERS = ("csrc/include", "include", "third_party/lib")
NAMES = ("gemm", "norm", "rope", "scan", "topk")
SETUP = """\
import glob
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension

setup(name="demo", version="1.0", packages={packages!r}, ext_modules=[{extensions}])
"""
EXTENSION = """
    CUDAExtension(
        {module!r},
        {sources},
        include_dirs={include!r},
        define_macros={macros!r},
        extra_compile_args={{"cxx": {cxx!r}, "nvcc": {nvcc!r}}},
    ),
"""


def filler(name):
    """So that git can follow the file when it moves."""
    return "".join(f"static const int {name}_{n} = {n};  // of {name}\n" for n in range(12))


@dataclass(frozen=True)
class Fork:
    units: dict = field(default_factory=lambda: {"gemm": "csrc/gemm.cu", "norm": "csrc/norm.cu"})
    binding: str = "csrc/api.cpp"
    headers: str = HEADER_FOLDERS[0]
    unbuilt: tuple = ()  # source files that setup.py does not compile
    macros: tuple = (("TILE", "64"),)
    cxx: tuple = ()
    nvcc: tuple = ("--use_fast_math",)
    std: str = "c++17"
    archs: tuple = (80, 90)
    packages: tuple = ("demo",)
    has_extra_module: bool = False
    uses_glob: bool = False
    readme: int = 0

    def files(self):
        macros = " + ".join(["0", *(name for name, _ in self.macros)])
        files = {
            "README.md": f"Edition {self.readme}\n",
            f"{self.headers}/common.h": "#pragma once\n" + filler("common"),
            **{f"{package}/__init__.py": "" for package in self.packages},
            "demo/__init__.py": "".join(f"import {package}\n" for package in self.packages[1:]),
            **{path: filler("bench") + "int main() { return 0; }\n" for path in self.unbuilt},
        }
        for name, path in self.units.items():
            body = f"int {name}() {{ return {macros}; }}\n"
            files[path] = f'#include "common.h"\n{filler(name)}{body}'
        files[self.binding] = self._binding(self.units, filler(self.binding.rpartition("/")[2][:3]))
        sources = repr([self.binding, *self.units.values()])
        if self.uses_glob and not self.unbuilt:
            patterns = sorted({f"{p.rpartition('/')[0]}/*.cu" for p in self.units.values()})
            host = [self.binding, *(p for p in self.units.values() if not p.endswith(".cu"))]
            sources = " + ".join([repr(host), *(f"glob.glob({text!r})" for text in patterns)])
        extensions = self._extension("demo._C", sources, self.cxx)
        if self.has_extra_module:
            files["extra/module.cpp"] = self._binding([], filler("extra"))
            extensions += self._extension("demo._extra", '["extra/module.cpp"]', ())
        files["setup.py"] = SETUP.format(packages=list(self.packages), extensions=extensions)
        return files

    def _binding(self, names, text):
        declared = "".join(f"int {name}();\n" for name in names)
        bound = "".join(f'  m.def("{name}", &{name});\n' for name in names)
        block = f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{bound}}}\n"
        return f"#include <torch/extension.h>\n{text}{declared}{block}"

    def _extension(self, module, sources, cxx):
        std = f"-std={self.std}"
        archs = [w for n in self.archs for w in ("-gencode", f"arch=compute_{n},code=sm_{n}")]
        return EXTENSION.format(
            module=module,
            sources=sources,
            include=[self.headers],
            macros=list(self.macros),
            cxx=[std, *cxx],
            nvcc=[std, *self.nvcc, *archs],
        )


def _subsets(*items, min_size=0):
    return st.sets(st.sampled_from(items), min_size=min_size).map(lambda s: tuple(sorted(s)))


def _changes(fork):
    """Each strategy gives the fields that one change sets."""
    name, folder = st.sampled_from(NAMES), st.sampled_from(FOLDERS)

    def placed(name, folder, ending):
        return {"units": fork.units | {name: f"{folder}/{name}{ending}"}}

    def without(name):
        left = {other: path for other, path in fork.units.items() if other != name}
        return {"units": left or fork.units}

    def all_moved(folder):
        return {"units": {n: f"{folder}/{p.rpartition('/')[2]}" for n, p in fork.units.items()}}

    def one(key, values):
        return values.map(lambda value: {key: value})

    macros = st.dictionaries(st.sampled_from(["TILE", "FAST"]), st.sampled_from(["64", "128"]))
    return st.one_of(
        st.builds(placed, name, folder, st.sampled_from([".cu", ".cu", ".cpp"])),
        st.builds(without, name),
        st.builds(all_moved, folder),
        one("binding", st.builds("{}/{}.cpp".format, folder, st.sampled_from(["api", "pybind"]))),
        one("headers", st.sampled_from(HEADER_FOLDERS)),
        one("unbuilt", _subsets("csrc/bench.cu", "src/bench.cu")),
        one("macros", macros.map(lambda found: tuple(sorted(found.items())))),
        one("cxx", _subsets("-fopenmp", "-ffast-math")),
        one("nvcc", _subsets("--use_fast_math", "--expt-extended-lambda")),
        one("std", st.sampled_from(["c++17", "c++20"])),
        one("archs", _subsets(80, 90, 120, min_size=1)),
        one("packages", _subsets("helpers").map(lambda more: ("demo", *more))),
        one("has_extra_module", st.booleans()),
        one("uses_glob", st.booleans()),
        one("readme", st.integers(1, 9)),
    )


@st.composite
def histories(draw, length, most_changes=4):
    """Every commit has device code."""
    forks, fork = [], Fork()
    for _ in range(length):
        for _ in range(draw(st.integers(1, most_changes))):
            changed = replace(fork, **draw(_changes(fork)))
            fork = changed if any(p.endswith(".cu") for p in changed.units.values()) else fork
        forks.append(fork)
    return forks
