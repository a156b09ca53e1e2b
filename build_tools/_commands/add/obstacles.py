"""Finds the uses of torch, pybind and Python that the bridge lacks, without compiling."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from build_tools._commands.add.bridge_names import HEADERS, all_names, tensor_makers
from build_tools._commands.add.live_code import LiveCode
from build_tools._cxx.text import STRING, split_arguments

_OF_TORCH = ("ATen/", "c10/", "caffe2/", "torch/", "THC/", "TH/")
_OF_PYTHON = ("pybind11/", "nanobind/", "torch/csrc/python", "torch/csrc/jit/python")
_STABLE_HEADERS = ("torch/headeronly/", "torch/csrc/stable/", "torch/csrc/inductor/aoti_torch/")
_QUALIFIED = re.compile(r"(?<![\w:])(?:::)?(at|c10|caffe2|torch|py|pybind11)((?:::\w+)+)")
_NAMESPACES = ("cuda", "hip", "detail", "indexing", "literals", "complex_literals")
# torch's header-only part has these, and the bridge passes them on.
_HEADER_ONLY = re.compile(
    r"stable|headeronly|k[A-Z]\w*|Half|BFloat16|Float[48]_\w+|complex|q?u?int\d\w*|bits\d\w*|polar"
    r"|ScalarType|DeviceType|Layout|MemoryFormat|CppTypeToScalarType|toString|impl|bit_cast"
    r"|AT_(FORALL_\w+|WRAP|EXPAND)|TORCH_BOX|TORCH_ERROR_CODE_CHECK"
)
_MACRO = re.compile(r"\b(?:AT|TORCH|C10_CUDA|C10_THROW|THC|PYBIND11)_\w+(?=\s*\()")
_PYTHON = re.compile(r"\bPy(?!Init_|Module_Create)[A-Z_]\w*(?=\s*\()|\bdef_submodule\b")
_DECLARATION = re.compile(r"([\w>]+)[\s&]+(?:const\b[\s&]*)?(\w+)\s*(?=([=,;)({:]))")
_MADE = re.compile(r"=\s*(?:at|torch)::(\w+)\s*(?=\()")
_METHOD = re.compile(r"\s*\.\s*(?:template\s+)?(\w+)\s*(?:<[^;(){}]*>\s*)?(?=\()")
_RECEIVER = re.compile(r"(?<![\w.>:])(\w+)(?=\s*\.\s*\w)")


@dataclass(frozen=True, order=True)
class Obstacle:
    path: str
    line: int
    api: str
    needs_python: bool = False  # then abi = "libtorch" does not help either

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.api}"


def find_obstacles(code: LiveCode) -> tuple[Obstacle, ...]:
    found = {
        Obstacle(item.path, item.line, f"<{item.name}>", item.name.startswith(_OF_PYTHON))
        for item in code.outside
        if item.name.startswith((*_OF_TORCH, *_OF_PYTHON))
        and not item.name.startswith(_STABLE_HEADERS)
        and not (HEADERS / item.name).is_file()
    }
    texts = {
        path: re.sub(STRING, '""', text)
        for path, text in code.texts.items()
        if re.search(r"\b(at|c10|torch|py|pybind11)::|\b(AT|TORCH)_|\bPy[A-Z]", text)
    }
    known = {*all_names().free, *all_names().macros}
    for text in code.texts.values():
        known.update(re.findall(r"#\s*define\s+(\w+)", text))
    for text in texts.values():
        if re.search(r"\bnamespace\s+(at|c10|torch)\b[\w:\s]*\{", text):  # it adds its own there
            known.update(re.findall(r"[\w>&*]\s+(\w+)\s*[({=]", text))
    for path, text in texts.items():
        for position, api, needs_python in (*_names(text, known), *_methods(text)):
            found.add(Obstacle(path, text.count("\n", 0, position) + 1, api, needs_python))
    return tuple(sorted(found))


def _names(text: str, known: set[str]) -> Iterator[tuple[int, str, bool]]:
    for match in _QUALIFIED.finditer(text):
        parts = [part for part in match[2].split("::")[1:] if part not in _NAMESPACES]
        is_own = parts[:1] == ["native"] and parts[1:2] and parts[1] in known
        if parts and not (is_own or parts[0] in known or _HEADER_ONLY.fullmatch(parts[0])):
            yield match.start(), match[1] + match[2], match[1].startswith("py")
    for match in _MACRO.finditer(text):
        if match[0] not in known and not _HEADER_ONLY.fullmatch(match[0]):
            yield match.start(), match[0], match[0].startswith("PYBIND11")
    for match in _PYTHON.finditer(text):
        yield match.start(), match[0], True


def _methods(text: str) -> Iterator[tuple[int, str, bool]]:
    """A variable is a tensor if its nearest declaration above says so."""
    if "torch::stable" in text:
        return  # its Tensor may be torch's stable one
    members = all_names().members
    bridged = {*members["TensorBase"], *members["Tensor"]}
    is_tensor: dict[str, bool] = {}
    events = [*_DECLARATION.finditer(text), *_RECEIVER.finditer(text)]
    for event in sorted(events, key=lambda match: match.start()):
        if event.re is _DECLARATION:
            if event[1] not in ("return", "else"):
                made = _MADE.match(text, event.end()) if event[1] == "auto" else None
                gives_tensor = made is not None and made[1] in tensor_makers()
                ends_there = made and text[split_arguments(text, made.end())[1] :][:1] == ";"
                is_tensor[event[2]] = event[1] == "Tensor" or bool(gives_tensor and ends_there)
            continue
        position, on_tensor = event.end(), is_tensor.get(event[1], False)
        while on_tensor and (call := _METHOD.match(text, position)):
            if call[1] not in bridged:
                yield call.start(1), f"Tensor::{call[1]}", False
            position, on_tensor = split_arguments(text, call.end())[1], call[1] in tensor_makers()
