"""Installs a wheel beside a stock pybind build of the same source."""

import compileall
import importlib
import importlib.util
import json
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch.utils import cpp_extension

_HERE = Path(__file__).resolve().parent
# By module: its sources, and the macro that switches their CUDA part on.
_FORKS = {
    "calls": (_HERE / "fork", "WITH_CUDA"),
    "demo_kernels._C": (_HERE.parent.parent / "examples/demo_fork/csrc", "DEMO_WITH_CUDA"),
}


@dataclass(frozen=True)
class Builds:
    """`ours` and `pybind` are folders for `sys.path`."""

    module: str
    has_cuda: bool
    ours: Path
    pybind: Path

    def load_ours(self) -> Any:
        sys.path.insert(0, str(self.ours))
        return importlib.import_module(self.module)

    def load_pybind(self) -> Any:
        """Under another name, so that one process can have both."""
        *packages, name = self.module.split(".")
        library = next(self.pybind.joinpath(*packages).glob(f"{name}.*so"))
        spec: Any = importlib.util.spec_from_file_location(f"pybind.{name}", library)
        loaded = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loaded)
        return loaded


def prepare(wheel: Path, folder: Path, pybind_wheel: Path | None = None) -> Builds:
    """Without `pybind_wheel`, it compiles the source. `folder` keeps that build."""
    ours = _installed(wheel, folder / "ours" / wheel.stem)
    record = json.loads(next(ours.rglob("kernel-wheels.json")).read_text())
    module, has_cuda = record["module"], record["backend"] == "cuda"
    pybind = folder / "pybind" / wheel.stem
    if pybind_wheel:
        _installed(pybind_wheel, pybind)
    else:
        _compile(module, has_cuda, ours, pybind)
    return Builds(module, has_cuda, ours, pybind)


def _installed(wheel: Path, site: Path) -> Path:
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    compileall.compile_dir(site, quiet=1, force=True)  # as pip does
    return site


def _compile(module: str, has_cuda: bool, ours: Path, site: Path) -> None:
    sources, macro = _FORKS[module]
    *packages, name = module.split(".")
    package = site.joinpath(*packages)
    package.mkdir(parents=True, exist_ok=True)
    for file in ours.joinpath(*packages).glob("*.py"):
        (package / file.name).write_bytes(file.read_bytes())
    compileall.compile_dir(site, quiet=1)
    if not (package / f"{name}.so").exists():
        cpp_extension.load(
            name,
            [str(path) for path in sorted(sources.glob("*.c*" if has_cuda else "*.cpp"))],
            extra_cflags=["-O3", "-DNDEBUG", *([f"-D{macro}"] if has_cuda else [])],
            extra_cuda_cflags=["-O3"],
            build_directory=str(package),
            is_python_module=False,
        )
