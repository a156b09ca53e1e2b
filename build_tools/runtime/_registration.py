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
from ._aten import register_aten
from ._autograd import AutogradKernel
from ._functions import FunctionMaker, Overload
from ._hooks import enum_value, register_hooks
from ._kernel_watch import watched_keys
from ._operators import (
    LAZY_VIEW_KEYS,
    operator_of,
    packet_of,
    pass_through,
    permanent_definitions,
    schema_name,
)
from ._record import Operator, PythonObject, Record

_DeviceCheck = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
_SettingReader = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
_SETTINGS: dict[bytes, Callable[[], bool]] = {
    b"deterministic": torch.are_deterministic_algorithms_enabled,
    b"warn_only": torch.is_deterministic_algorithms_warn_only_enabled,
    b"tf32": lambda: torch.backends.cuda.matmul.allow_tf32,
}


class LoadedModule:
    """The module's functions and attributes, and the objects that must stay alive for them."""

    def __init__(self, path: Path, record: Record) -> None:
        self._record, self._wheel = record, f"{record['wheel']} {record['version']}"
        self._library = self._open(path)
        self._hooks = register_hooks(self._library)
        if record["abi"] == "stable":
            register_aten(self._library, record["aten_operators"])
        self._check = _DeviceCheck(functools.partial(_check_device, record))
        self._reader = _SettingReader(_read_setting)
        self._maker = FunctionMaker(self._library, record["module"], bool(self._hooks.includes_key))

        description, module = self._describe()
        own = [op for op in record["operators"] if op["module"] == record["module"]]
        pairs = zip((op for op in own if op["bridged"]), description["operators"], strict=True)
        bridged = [(op, now["arguments"]) for op, now in pairs]
        declared = [op for op in own if not op["bridged"]]
        self._define(bridged, declared)
        # A further module may be for the CPU alone, but its library is built like the others.
        keys = watched_keys("cuda" if record["cuda"] else _devices.device_type(record))
        overloads = [Overload(index, *pair, keys) for index, pair in enumerate(bridged)]
        functions = self._functions(overloads, declared)
        self.functions = {name: value for name, value in functions.items() if "." not in name}
        self.attributes: dict[str, Any] = description["attributes"]
        if description["python_objects"]:
            self.attributes |= _python_objects(module, description["python_objects"], functions)
        for overload in overloads:
            self._add_autograd_kernel(overload)
        for op in own:
            _fakes.make_traceable(permanent_definitions(op["namespace"]), operator_of(op), op)
        binds_functions = overloads or description["python_objects"]
        if binds_functions and not getattr(sys, "_is_gil_enabled", lambda: True)():
            warnings.warn(
                f"{self._wheel} was written for a Python with the GIL, so its functions may be "
                "unsafe to call from several threads at once. Set PYTHON_GIL=1 if you do that.",
                RuntimeWarning,
                stacklevel=2,
            )

    def _open(self, path: Path) -> ctypes.PyDLL:
        """PyDLL keeps the GIL while the fork's code runs, as the import of an extension does."""
        try:
            library = ctypes.PyDLL(str(path))
        except OSError as error:
            raise ImportError(
                f"{self._wheel} cannot load its library with torch {torch.__version__}: {error}."
            ) from None
        for name in ("describe", "register", "register_composite"):
            getattr(library, f"kernel_wheels_{name}").restype = ctypes.c_char_p
        return library

    def _describe(self) -> tuple[Any, Any]:
        """Runs the fork's PYBIND11_MODULE block, whose attributes may depend on this process.

        Also returns the module in which the block has put its Python objects, if it has any.
        """
        name = self._record["module"]
        is_imported = name in sys.modules  # not if torch.ops.load_library has opened it
        text = self._library.kernel_wheels_describe(name.encode(), None)
        module = sys.modules.get(name) if is_imported else sys.modules.pop(name, None)
        description = json.loads(text.decode(errors="replace"), object_hook=_with_dtype)
        if "error" in description:
            raise ImportError(f"{self._wheel} cannot be loaded: {description['error']}")
        now, built = description["signatures"], self._record["signatures"]
        if now != built:
            changed = ", ".join(sorted({*now} ^ {*built})) or "their order"
            raise ImportError(
                f"{self._wheel} binds other functions here than when it was built: {changed}. "
                "Build it with the settings that it runs with, or patch out the condition."
            )
        return description, module

    def _define(self, bridged: list[tuple[Operator, Any]], declared: list[Operator]) -> None:
        namespace = self._record["namespace"]
        for op, arguments in bridged:
            permanent_definitions(namespace).define(_schema_for_this_process(op, arguments))
        for op in declared:
            if not op["defined_on_load"]:
                tags = [getattr(torch.Tag, name) for name in op["tags"]]
                permanent_definitions(op["namespace"]).define(op["schema"], tags=tags)
        names = [schema_name(op).encode() for op, _ in bridged]
        array = (ctypes.c_char_p * len(names))(*names)
        self._register("register", namespace.encode(), array, self._check, self._reader)

    def _functions(self, overloads: list[Overload], declared: list[Operator]) -> dict[str, Any]:
        by_name: dict[str, list[Overload]] = {}
        for overload in overloads:
            by_name.setdefault(overload.described["name"], []).append(overload)
        functions = {name: self._maker.bind(same_name) for name, same_name in by_name.items()}
        for op in declared:
            self._maker.keep_error_classes(op)
            if op["name"] not in functions:
                packet = packet_of(op)
                is_overloaded = len(packet.overloads()) > 1
                functions[op["name"]] = packet if is_overloaded else operator_of(op)
                functions[op["name"]].__doc__ = op["schema"]
        return functions

    def _add_autograd_kernel(self, overload: Overload) -> None:
        if not any(name.startswith("Tensor") for name in overload.types):
            return
        operator = operator_of(overload.described)
        definitions = permanent_definitions(operator.namespace)
        composite = functools.partial(self._register_composite, overload.position)
        kernel = AutogradKernel(operator, overload.described, overload.has_user_kernel, composite)
        definitions.impl(operator, kernel, "Autograd", with_keyset=True)
        pass_through(definitions, operator)
        overload.watch.ignore(("Autograd", *LAZY_VIEW_KEYS))

    def _register_composite(self, position: int, qualified_name: str) -> None:
        names = (part.encode() for part in qualified_name.split("::"))
        self._register("register_composite", *names, ctypes.c_size_t(position))

    def _register(self, function: str, *arguments: object) -> None:
        if failure := getattr(self._library, f"kernel_wheels_{function}")(*arguments):
            raise ImportError(f"{self._wheel} cannot register its operators: {failure.decode()}.")


def _schema_for_this_process(described: Operator, arguments: list[dict[str, Any]]) -> str:
    """torch drops an argument that equals the schema's default, so an outdated one must go."""
    schema = described["schema"]
    pairs = zip(torch._C.parse_schema(schema).arguments, arguments, strict=True)
    is_current = all(
        "default" in now and built.default_value == now["default"]
        for built, now in pairs
        if built.has_default_value()
    )
    return schema if is_current else described["schema_without_defaults"]


def _python_objects(
    module: Any, objects: list[PythonObject], functions: dict[str, Any]
) -> dict[str, Any]:
    """Those of the module itself. Puts each operator where the block left a plain callable."""

    def place_of(name: str) -> tuple[dict[str, Any], str]:
        *submodules, own = name.split(".")
        return vars(functools.reduce(getattr, submodules, module)), own

    places = {name: place_of(name) for name in (*functions, *(o["name"] for o in objects))}
    before = {name: scope.get(own) for name, (scope, own) in places.items()}
    operators = {id(before[name]): f for name, f in functions.items() if before[name] is not None}
    for name, (scope, own) in places.items():
        if id(before[name]) in operators:
            scope[own] = operators[id(before[name])]
    return {o["name"]: vars(module)[o["name"]] for o in objects if "." not in o["name"]}


def _with_dtype(found: dict[str, Any]) -> dict[str, Any]:
    """JSON has no dtype, so the library writes such a default as `{"dtype": NUMBER}`."""
    if isinstance(found.get("default"), dict):
        found["default"] = enum_value(torch.dtype, found["default"]["dtype"])
    return found


def _read_setting(name: bytes) -> int:
    try:
        return int(_SETTINGS[name]())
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
