"""Modules that stand in for torch, and for whatever else a setup.py imports and we lack."""

import importlib.abc
import importlib.machinery
import operator
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import setuptools
from packaging.version import Version
from setuptools.command.build_ext import build_ext

HALF_SWITCHES = (
    "__CUDA_NO_HALF_OPERATORS__",
    "__CUDA_NO_HALF_CONVERSIONS__",
    "__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "__CUDA_NO_HALF2_OPERATORS__",
)
# Scripts test for these with hasattr, to tell which vendor's torch they have.
_NOT_IN_TORCH = ("npu", "musa", "mlu", "gcu", "hpu", "sdaa", "corex", "maca")

nvcc_flags = [f"-D{name}" for name in HALF_SWITCHES] + ["--expt-relaxed-constexpr"]
questions: set[str] = set()


class Anything:
    """Answers every question, and says no to those that want a yes or a no."""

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

    __lt__ = __le__ = __gt__ = __ge__ = __bool__
    __fspath__ = __str__


class _Module(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if self.__name__ == "torch" and name in _NOT_IN_TORCH:
            raise AttributeError(name)
        return getattr(Anything(), name)


def _comparing(test: Callable[[Any, Any], bool]) -> Any:
    def compare(self: str, other: object) -> bool:
        text = ".".join(map(str, other)) if isinstance(other, tuple) else str(other)
        return test(Version(self), Version(text))

    return compare


class _TorchVersion(str):
    __lt__, __le__ = _comparing(operator.lt), _comparing(operator.le)
    __gt__, __ge__ = _comparing(operator.gt), _comparing(operator.ge)


class BuildExtension(build_ext):
    @classmethod
    def with_options(cls, **_: object) -> type["BuildExtension"]:
        return cls


def _extension(name: str, sources: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
    for option in ("dlink", "dlink_libraries"):
        kwargs.pop(option, None)
    return setuptools.Extension(name, list(map(str, sources)), *args, **kwargs)


def _torch(machine: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The attributes of each of torch's modules."""
    cuda, hip, home = machine["cuda"], machine["hip"], machine["home"]
    major, minor = machine["capability"]

    def of_the_gpu(answer: object) -> Callable[..., object]:
        def ask(*_: object, **__: object) -> object:
            questions.add("gpu")
            return answer

        return ask

    properties = types.SimpleNamespace(
        major=major, minor=minor, name="GPU", gcnArchName=machine["archs"][0]
    )
    code = f"{major}{minor}"
    return {
        "torch": {
            "__version__": _TorchVersion(machine["torch"]),
            "__file__": "/not-installed/torch/__init__.py",
            "compiled_with_cxx11_abi": lambda: True,
        },
        "torch._C": {"_GLIBCXX_USE_CXX11_ABI": True},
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
            "get_device_capability": of_the_gpu((major, minor)),
            "get_device_properties": of_the_gpu(properties),
            "get_device_name": of_the_gpu("GPU"),
            "get_arch_list": lambda: list(machine["archs"]),
        },
        "torch.utils": {"cmake_prefix_path": "/not-installed/torch/share/cmake"},
        "torch.utils.cpp_extension": {
            "BuildExtension": BuildExtension,
            "CppExtension": _extension,
            "CUDAExtension": _extension,
            "CUDA_HOME": home if cuda else None,
            "ROCM_HOME": home if hip else None,
            "HIP_HOME": home if hip else None,
            "IS_HIP_EXTENSION": bool(hip),
            "IS_LINUX": True,
            "COMMON_NVCC_FLAGS": nvcc_flags,
            "include_paths": lambda *_, **__: [],
            "library_paths": lambda *_, **__: [],
            "is_ninja_available": lambda: True,
            "_find_cuda_home": lambda: home if cuda else None,
            "_get_cuda_arch_flags": of_the_gpu([f"-gencode=arch=compute_{code},code=sm_{code}"]),
        },
    }


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, tops: Sequence[str], known: Mapping[str, Mapping[str, Any]]) -> None:
        self._tops, self._known = tops, known

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        is_ours = name.partition(".")[0] in self._tops
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update(self._known.get(module.__name__, {}))


def install(machine: Mapping[str, Any], others: Sequence[str]) -> None:
    """A real torch is passed over too, so that the answers are the same on every machine."""
    known = _torch(machine)
    sys.meta_path.insert(0, _Finder(["torch", *others], known))
    for name in known:
        importlib.import_module(name)
