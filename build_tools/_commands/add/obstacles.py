"""Finds the uses of torch, pybind and Python that the bridge lacks, without compiling."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from build_tools._backends import vendor_words
from build_tools._commands.add.bridge_names import HEADERS, names_in
from build_tools._commands.add.live_code import LiveCode
from build_tools._cxx.declarations import public_names
from build_tools._cxx.methods import method_calls
from build_tools._cxx.source import Source

_OF_TORCH = ("ATen/", "c10/", "caffe2/", "torch/", "THC/", "TH/")
_OF_PYTHON = ("pybind11/", "nanobind/", "torch/csrc/python", "torch/csrc/jit/python")
_STABLE_HEADERS = ("torch/headeronly/", "torch/csrc/stable/", "torch/csrc/inductor/aoti_torch/")
_QUALIFIED = r"(at|c10|caffe2|torch|py|pybind11)::\w"
_USES_TORCH = re.compile(r"\b(at|c10|torch|py|pybind11)(::|/)|\b(AT|TORCH)_|\bPy[A-Z]|ATen/|THC/")
_TORCH_HINTS = ("::", "/", "AT_", "TORCH_", "Py")  # far quicker to look for
_NAMESPACES = (*vendor_words(), "detail", "indexing", "literals", "complex_literals")
# torch's header-only library has these, so they work with the bridge too.
_HEADER_ONLY = re.compile(
    r"stable|headeronly|k[A-Z]\w*|Half|BFloat16|Float[48]_\w+|complex|q?u?int\d\w*|bits\d\w*|polar"
    r"|ScalarType|DeviceType|Layout|MemoryFormat|CppTypeToScalarType|toString|impl|bit_cast"
    r"|AT_(FORALL_\w+|WRAP|EXPAND)|TORCH_BOX|TORCH_ERROR_CODE_CHECK"
)
_MACRO = r"(AT|TORCH|C10_CUDA|C10_THROW|THC|PYBIND11)_"
_PYTHON = r"Py(?!Init_|Module_Create)[A-Z_]|def_submodule\b"


@dataclass(frozen=True, order=True)
class Obstacle:
    path: str
    line: int
    api: str
    needs_python: bool = False  # if so, abi = "libtorch" does not help either

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.api}"


def uses_torch(source: Source) -> bool:
    return any(hint in source.text for hint in _TORCH_HINTS) and bool(
        _USES_TORCH.search(source.text)
    )


def find_obstacles(code: LiveCode) -> tuple[Obstacle, ...]:
    found = {
        Obstacle(item.path, item.line, f"<{item.name}>", item.name.startswith(_OF_PYTHON))
        for item in code.outside
        if item.name.startswith((*_OF_TORCH, *_OF_PYTHON))
        and not item.name.startswith(_STABLE_HEADERS)
        and not (HEADERS / item.name).is_file()
    }
    users = {p: s for p, s in code.sources.items() if uses_torch(s)}
    known = {*names_in().free, *names_in().macros}
    known.update(name for source in code.sources.values() for name in source.macros)
    for source in users.values():
        if any(source.names(r"namespace\s+(at|c10|torch)\b[\w:\s]*\{")):
            known.update(public_names(source).get("", ()))  # it adds to torch's namespaces
    for path, source in users.items():
        found.update(Obstacle(path, *use) for use in (*_names(source, known), *_methods(source)))
    return tuple(sorted(found))


def _names(source: Source, known: set[str]) -> Iterator[tuple[int, str, bool]]:
    for line, name, _ in source.names(_QUALIFIED):
        parts = [part for part in name.split("::")[1:] if part not in _NAMESPACES]
        is_own = parts[:1] == ["native"] and parts[1:2] and parts[1] in known
        if parts and not (is_own or parts[0] in known or _HEADER_ONLY.fullmatch(parts[0])):
            yield line, name, name.startswith("py")
    for line, name, _ in source.calls(_MACRO):
        if name not in known and not _HEADER_ONLY.fullmatch(name):
            yield line, name, name.startswith("PYBIND11")
    yield from ((line, name, True) for line, name, _ in source.calls(_PYTHON))


def _methods(source: Source) -> Iterator[tuple[int, str, bool]]:
    if "torch::stable" in source.text:
        return  # here `Tensor` may be torch::stable::Tensor
    bridge = names_in()
    for line, name in method_calls(source, "Tensor", bridge.tensor_makers, ("at", "torch")):
        if name not in (*bridge.members["TensorBase"], *bridge.members["Tensor"]):
            yield line, f"Tensor::{name}", False
