"""Stub modules for torch, and for any other module that a setup.py needs and is not installed."""

import importlib.abc
import importlib.machinery
import json
import operator
import os
import re
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import setuptools
from packaging.version import Version
from setuptools.command.build_ext import build_ext

# Scripts test for these with hasattr, to find out which vendor's torch they have.
_NOT_IN_TORCH = ("npu", "musa", "mlu", "gcu", "hpu", "sdaa", "corex", "maca")

common_nvcc_flags: list[str] = []  # torch's COMMON_NVCC_FLAGS, which scripts edit in place
_TORCH = "/not-installed/torch"
_HIPIFY = "torch.utils.hipify"


def report(**event: object) -> None:
    """Tells `add` what happened, from any process of the fork's build."""
    with Path(os.environ["KERNEL_WHEELS_EVENTS"]).open("a") as events:
        events.write(json.dumps(event, default=str) + "\n")


class Anything:
    """Supports any attribute, call or index. It is false, and so is any `<` or `>` with it."""

    def __getattr__(self, name: str) -> "Anything":
        if name.startswith("__") and name not in ("__version__", "__config__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: object, **__: object) -> "Anything":
        return self

    def __getitem__(self, _: object) -> "Anything":
        return self

    def __iter__(self) -> Iterator[object]:
        return iter(())

    def __mro_entries__(self, _: object) -> tuple[type, ...]:
        return (setuptools.Command,)

    def __bool__(self, _: object = None) -> bool:
        return False

    def __str__(self) -> str:
        return "/not-installed"

    def __int__(self) -> int:
        return 1

    __truediv__ = __floordiv__ = __mul__ = __getitem__
    __lt__ = __le__ = __gt__ = __ge__ = __bool__
    __fspath__ = __str__


class _Module(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if self.__name__ == "torch" and name in _NOT_IN_TORCH:
            raise AttributeError(name)
        return getattr(Anything(), name)


def _version_comparison(test: Callable[[Any, Any], bool]) -> Any:
    def compare(self: str, other: object) -> bool:
        text = ".".join(map(str, other)) if isinstance(other, tuple) else str(other)
        return test(Version(self), Version(text))

    return compare


class _TorchVersion(str):
    __lt__, __le__ = _version_comparison(operator.lt), _version_comparison(operator.le)
    __gt__, __ge__ = _version_comparison(operator.gt), _version_comparison(operator.ge)


class BuildExtension(build_ext):
    @classmethod
    def with_options(cls, **options: object) -> type:
        def init(self: Any, *args: Any, **kwargs: Any) -> None:
            cls.__init__(self, *args, **kwargs | options)

        return type(cls.__name__, (cls,), {"__init__": init})

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.use_ninja, self.no_python_abi_suffix = True, False
        super().__init__(*args, **kwargs)

    def get_ext_filename(self, name: str) -> str:
        if self.no_python_abi_suffix:
            return name.replace(".", "/") + ".so"
        return str(super().get_ext_filename(name))  # type: ignore[no-untyped-call]


def _extension(name: str, sources: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    return setuptools.Extension(name, list(map(str, sources)), *args, **kwargs)


def _device_extension(home: str | None) -> Callable[..., Any]:
    def extension(*args: Any, dlink: bool = False, dlink_libraries: Any = (), **kwargs: Any) -> Any:
        made = _extension(*args, **kwargs)
        made.include_dirs = [*made.include_dirs, *([f"{home}/include"] if home else [])]
        made.libraries = [*made.libraries, *(dlink_libraries or ())]
        made.is_cuda_extension = True
        return made

    return extension


def _torch(machine: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The attributes of each of torch's modules."""
    cuda, hip, home = machine.get("cuda"), machine.get("hip"), machine["home"]
    major, minor = machine["capability"]

    def gpu_query(answer: object) -> Callable[..., object]:
        def ask(*_: object, **__: object) -> object:
            report(asked_for_gpu=True)
            return answer

        return ask

    properties = types.SimpleNamespace(
        major=major, minor=minor, name="GPU", gcnArchName=machine["archs"][0]
    )

    def arch_flags(*_: object) -> list[str]:
        listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "")
        archs = re.findall(r"(\d+)\.(\d[af]?)(\+PTX)?", listed)
        if not listed:
            report(asked_for_gpu=True)
            archs = [(major, minor, "")]
        return [
            f"-gencode=arch=compute_{first}{second},code={kind}_{first}{second}"
            for first, second, ptx in archs
            for kind in (("sm", "compute") if ptx else ("sm",))
        ]

    return {
        "torch": {
            "__version__": _TorchVersion(machine["torch"]),
            "__file__": f"{_TORCH}/__init__.py",
            "__path__": [_TORCH],
            "compiled_with_cxx11_abi": lambda: True,
            "has_cuda": bool(home),
        },
        "torch._C": {
            "_GLIBCXX_USE_CXX11_ABI": True,
            "_has_cuda": bool(home),
            "has_cuda": bool(home),
        },
        "torch.__config__": {"parallel_info": lambda: "ATen parallel backend: OpenMP"},
        "torch.version": {"cuda": cuda, "hip": hip, "xpu": None, "__version__": machine["torch"]},
        "torch.backends": {},
        "torch.backends.cuda": {"is_built": lambda: bool(home)},
        "torch.backends.openmp": {"is_available": lambda: True},
        "torch.cuda": {
            "is_available": lambda: bool(home),
            "_is_compiled": lambda: bool(home),
            "device_count": lambda: int(bool(home)),
            "current_device": lambda: 0,
            "get_device_capability": gpu_query((major, minor)),
            "get_device_properties": gpu_query(properties),
            "get_device_name": gpu_query("GPU"),
            "get_arch_list": lambda: list(machine["archs"]),
        },
        "torch.utils": {"cmake_prefix_path": f"{_TORCH}/share/cmake"},
        "torch.utils.cpp_extension": {
            "BuildExtension": BuildExtension,
            "CppExtension": _extension,
            "CUDAExtension": _device_extension(home),
            "CUDA_HOME": home if cuda else None,
            "ROCM_HOME": home if hip else None,
            "HIP_HOME": home if hip else None,
            "IS_HIP_EXTENSION": bool(hip),
            "ROCM_VERSION": tuple(map(int, hip.split(".")[:2])) if hip else None,
            "IS_LINUX": True,
            "COMMON_NVCC_FLAGS": common_nvcc_flags,
            "include_paths": lambda *_, **__: [f"{_TORCH}/include"],
            "library_paths": lambda *_, **__: [f"{_TORCH}/lib"],
            "is_ninja_available": lambda: True,
            "_find_cuda_home": lambda: home if cuda else None,
            "_get_cuda_arch_flags": arch_flags,
        },
    }


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, packages: Sequence[str], known: Mapping[str, Mapping[str, Any]]) -> None:
        self._packages, self._known = packages, known

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        is_ours = name.partition(".")[0] in self._packages
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update(self._known.get(module.__name__, {}))


class _HipifyFinder(importlib.abc.MetaPathFinder):
    """A script may compile what hipify writes, so it gets the real one in its next run."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: Any, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if not f"{name}.".startswith(f"{_HIPIFY}."):
            return None
        if not self._folder:
            report(imports_hipify=True)
            return None
        return importlib.machinery.PathFinder.find_spec(
            name, [self._folder] if name == _HIPIFY else path
        )


def install(machine: Mapping[str, Any]) -> None:
    """Replaces an installed torch too, so that the answers are the same on every machine."""
    common_nvcc_flags[:] = machine["common_nvcc_flags"]
    known = _torch(machine)
    sys.meta_path.insert(0, _Finder(["torch", *machine["missing"]], known))
    if machine.get("hip"):
        sys.meta_path.insert(0, _HipifyFinder(machine["hipify"]))
    for name in known:
        importlib.import_module(name)
    sys.excepthook = _report_missing


def runs_script() -> bool:
    """Whether this process runs a script or module of the fork, which may be a generator."""
    words, root = sys.orig_argv[1:], Path(os.environ["KERNEL_WHEELS_FORK"])
    first = next((word for word in words if word in ("-c", "-m") or word[:1] != "-"), "-c")
    if first == "-m":
        top = "".join(words[words.index("-m") + 1 :][:1]).partition(".")[0]
        folders = (".", *os.environ.get("PYTHONPATH", "").split(os.pathsep))
        paths = [Path(folder, top + ending) for folder in folders for ending in ("", ".py")]
    else:
        paths = [] if first == "-c" else [Path(first)]
    return any(path.exists() and root in path.resolve().parents for path in paths)


def _report_missing(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
    if isinstance(error, ModuleNotFoundError):
        name = (error.name or "").partition(".")[0]
        report(**{"missing_in_script" if runs_script() else "missing": name})
    sys.__excepthook__(kind, error, traceback)
