"""Loads the wheel's library and registers its operators with torch."""

import ctypes
import functools
import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import _devices, _fakes
from ._autograd import AutogradKernel
from ._functions import Binding, FunctionMaker, registration_keys
from ._hooks import REGISTRATIONS
from ._operators import operator_of, packet_of, pass_through, permanent_definitions, schema_name
from ._record import Operator, Record

_DeviceCheck = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
_SwitchReader = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
_SWITCHES: dict[bytes, Callable[[], bool]] = {
    b"deterministic": torch.are_deterministic_algorithms_enabled,
    b"warn_only": torch.is_deterministic_algorithms_warn_only_enabled,
    b"tf32": lambda: torch.backends.cuda.matmul.allow_tf32,
}


class LoadedModule:
    """The module's functions and attributes, and all that must stay alive for them to work."""

    def __init__(self, path: Path, record: Record) -> None:
        self._record, self._wheel = record, f"{record['wheel']} {record['version']}"
        self._library = self._open(path)
        self._check = _DeviceCheck(functools.partial(_check_device, record))
        self._reader = _SwitchReader(_read_switch)
        self._maker = FunctionMaker(str(path), record)

        description = self._describe()
        own = [op for op in record["operators"] if op["module"] == record["module"]]
        pairs = zip((op for op in own if op["bridged"]), description["operators"], strict=True)
        bindings = [Binding(i, op, now["arguments"]) for i, (op, now) in enumerate(pairs)]
        declared = [op for op in own if not op["bridged"]]
        self._define(bindings, declared)
        self.attributes: dict[str, Any] = description["attributes"]
        self.functions = self._functions(bindings, declared)
        for binding in bindings:
            self._behave_as_pybind(binding)
        for op in own:
            _fakes.make_traceable(permanent_definitions(op["namespace"]), operator_of(op), op)
        if bindings and not getattr(sys, "_is_gil_enabled", lambda: True)():
            warnings.warn(
                f"{self._wheel} was written for a Python with the GIL, so its functions may be "
                "unsafe to call from several threads at once. Set PYTHON_GIL=1 if you do that.",
                RuntimeWarning,
                stacklevel=2,
            )

    def _open(self, path: Path) -> ctypes.PyDLL:
        """The fork's code runs with the GIL held, as in the import of an extension."""
        try:
            library = ctypes.PyDLL(str(path))
        except OSError as error:
            raise ImportError(
                f"{self._wheel} cannot load its library beside torch {torch.__version__}: {error}."
            ) from None
        for name in ("describe", "register", "register_composite"):
            getattr(library, f"kernel_wheels_{name}").restype = ctypes.c_char_p
        return library

    def _describe(self) -> Any:
        """Runs the fork's PYBIND11_MODULE block, whose attributes may depend on this process."""
        description = json.loads(self._library.kernel_wheels_describe().decode(errors="replace"))
        if "error" in description:
            raise ImportError(f"{self._wheel} cannot be loaded: {description['error']}")
        now, built = description["signatures"], self._record["signatures"]
        if now != built:
            changed = ", ".join(sorted({*now} ^ {*built})) or "their order"
            raise ImportError(
                f"{self._wheel} binds other functions here than when it was built: {changed}. "
                "Build it with the settings that it runs with, or patch out the condition."
            )
        return description

    def _define(self, bindings: list[Binding], declared: list[Operator]) -> None:
        namespace = self._record["namespace"]
        for binding in bindings:
            permanent_definitions(namespace).define(_schema_for_this_process(binding))
        for op in declared:
            if not op["defined_on_load"]:
                tags = [getattr(torch.Tag, name) for name in op["tags"]]
                permanent_definitions(op["namespace"]).define(op["schema"], tags=tags)
        names = [schema_name(binding.described).encode() for binding in bindings]
        array = (ctypes.c_char_p * len(names))(*names)
        self._require_no(
            self._library.kernel_wheels_register(
                namespace.encode(), array, self._check, self._reader
            )
        )

    def _functions(self, bindings: list[Binding], declared: list[Operator]) -> dict[str, Any]:
        overloads: dict[str, list[Binding]] = {}
        for binding in bindings:
            overloads.setdefault(binding.described["name"], []).append(binding)
        functions = {name: self._maker.bind(same_name) for name, same_name in overloads.items()}
        for op in declared:
            self._maker.keep_error_classes(op)
            if op["name"] not in functions:
                packet = packet_of(op)
                is_overloaded = len(packet.overloads()) > 1
                functions[op["name"]] = packet if is_overloaded else operator_of(op)
                functions[op["name"]].__doc__ = op["schema"]
        return functions

    def _behave_as_pybind(self, binding: Binding) -> None:
        if not any(argument["type"].startswith("Tensor") for argument in binding.arguments):
            return
        operator = operator_of(binding.described)
        definitions = permanent_definitions(operator.namespace)
        keys = registration_keys(self._record, operator)
        composite = functools.partial(self._register_composite, binding.position)
        kernel = AutogradKernel(operator, binding.described, keys, composite)
        definitions.impl(operator, kernel, "Autograd", with_keyset=True)
        pass_through(definitions, operator)
        # Now any such entry is a user's kernel, and torch lets theirs replace ours.
        REGISTRATIONS.difference_update(keys)

    def _register_composite(self, position: int, qualified_name: str) -> None:
        names = (part.encode() for part in qualified_name.split("::"))
        self._require_no(
            self._library.kernel_wheels_register_composite(*names, ctypes.c_size_t(position))
        )

    def _require_no(self, failure: bytes | None) -> None:
        if failure:
            raise ImportError(f"{self._wheel} cannot register its operators: {failure.decode()}.")


def _schema_for_this_process(binding: Binding) -> str:
    """torch drops an argument that equals the schema's default, so that must be the real one."""
    schema = binding.described["schema"]
    pairs = zip(torch._C.parse_schema(schema).arguments, binding.arguments, strict=True)
    is_current = all(
        "default" in now and built.default_value == now["default"]
        for built, now in pairs
        if built.has_default_value()
    )
    return schema if is_current else binding.described["schema_without_defaults"]


def _read_switch(name: bytes) -> int:
    try:
        return int(_SWITCHES[name]())
    except Exception:  # ctypes would swallow it and return garbage
        return -1


def _check_device(record: Record, index: int, why: int, capacity: int) -> int:
    """Called by the library the first time that a tensor on a GPU or NPU reaches an operator."""
    if record["backend"] == "cpu":
        return 0
    try:
        problem = (
            _devices.machine_problem(record) or _devices.describe_device(record, index)["unfit"]
        )
    except Exception as error:  # ctypes would swallow it and return garbage
        problem = f"device {index} could not be checked: {error}"
    if problem is None:
        return 0
    message = problem.encode()[: capacity - 1] + b"\0"
    ctypes.memmove(why, message, len(message))
    return 1
