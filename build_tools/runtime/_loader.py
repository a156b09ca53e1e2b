"""Loads the wheel's library and registers its operators. Imports only torch and the stdlib."""

import ctypes
import functools
import json
import os
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import _aliasing, _checks, _devices, _direct, _dtypes, _fakes, _tables
from ._checks import Record

_FOLDER = Path(__file__).absolute().parent
_DeviceCheck = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
_SwitchReader = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
_SWITCHES: dict[bytes, Callable[[], bool]] = {
    b"deterministic": torch.are_deterministic_algorithms_enabled,
    b"warn_only": torch.is_deterministic_algorithms_warn_only_enabled,
    b"tf32": lambda: torch.backends.cuda.matmul.allow_tf32,
}


def populate(module: dict[str, Any]) -> None:
    records = (_FOLDER / name for name in ("kernel-wheels.json", "module.json"))
    record = json.loads(next(filter(Path.exists, records)).read_bytes())
    _hand_over_to_selftest(record)
    _load_once(record)
    module.update(record["attributes"])
    overloads: dict[str, list[Record]] = {}
    for operator in _own_operators(record):
        same_name = overloads.setdefault(operator["name"], [operator])
        if same_name[0] is not operator and same_name[0]["namespace"] == operator["namespace"]:
            same_name.append(operator)
    for name, (first, *others) in overloads.items():
        packet = getattr(getattr(torch.ops, first["namespace"]), name)
        module[name] = packet if others else getattr(packet, first["overload"] or "default")
        if first["bridged"] and "ScalarType" in first["schema"].rpartition(" -> ")[2]:
            module[name] = _dtypes.returning_dtypes(module[name], first["schema"])
        module[name].__doc__ = first["doc"] or first["schema"]
    constants = (name for name in record["attributes"] if not name.startswith("_"))
    module["__all__"] = [*overloads, *constants]
    module["__kernel_wheels__"] = record
    if tables := record["tables"]:
        module["kernel_tables"] = {
            n: _tables.KernelTable(n, rows, _FOLDER) for n, rows in tables.items()
        }
        module["UnsupportedShapeError"] = _tables.UnsupportedShapeError
    module["__getattr__"] = functools.partial(_explain_missing, record)


def _own_operators(record: Record) -> list[Record]:
    return [operator for operator in record["operators"] if operator["module"] == record["module"]]


def _hand_over_to_selftest(record: Record) -> None:
    """`python -m PACKAGE.selftest` imports PACKAGE first, whose failure must be reported."""
    if sys.argv[:1] == ["-m"]:
        started = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
        if started in record["selftests"]:
            runpy.run_path(str(_FOLDER / "selftest/__main__.py"), run_name="__main__")


def _explain_missing(record: Record, name: str) -> None:
    reasons = (item["reason"] for item in record["absent"] if item["adds_bindings"])
    left_out = "; ".join(dict.fromkeys(reasons))
    hint = f". Some bindings were left out of this wheel because {left_out}." if left_out else ""
    raise AttributeError(f"module {record['module']!r} has no attribute {name!r}{hint}")


def _load_once(record: Record) -> None:
    # Kept on torch's side, since operators outlive a module that is purged and imported again.
    state = vars(getattr(torch.ops, record["namespace"]))
    loaded = state.get("_kernel_wheels")
    if loaded is None:
        _check_machine(record)
        _announce_op_package()
        state["_kernel_wheels"] = (record, _register(record, _open_library(record)))
    elif loaded[0] != record:
        raise ImportError(
            f"{record['wheel']} {record['version']} cannot be loaded, because another build, "
            f"{loaded[0]['wheel']} {loaded[0]['version']}, holds torch.ops.{record['namespace']}."
        )


def _check_machine(record: Record) -> None:
    """A ROCm or Ascend library links to no runtime, so it loads beside any torch."""
    if record["backend"] == "cuda":
        problem = _devices.machine_problem(record)
    else:
        problem = _checks.torch_problem(record, str(torch.__version__), None)
    if problem:
        raise ImportError(problem)


def _announce_op_package() -> None:
    """CANN finds a custom operator's tiling and kernels through this variable alone."""
    for vendor in _FOLDER.glob("op_package/vendors/*"):
        others = os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":")
        paths = dict.fromkeys(filter(None, [str(vendor), *others]))
        os.environ["ASCEND_CUSTOM_OPP_PATH"] = ":".join(paths)


def _open_library(record: Record) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(_FOLDER / record["library"]))
    except OSError as error:
        raise ImportError(
            f"{record['wheel']} {record['version']} cannot load its library beside "
            f"torch {torch.__version__}: {error}."
        ) from None


def _register(record: Record, library: ctypes.CDLL) -> tuple[object, ...]:
    """Returns what must stay alive for the operators to work."""
    definitions = torch.library.Library(record["namespace"], "FRAGMENT")  # type: ignore[no-untyped-call]
    names, declared = [], []
    for operator in _own_operators(record):
        if operator["bridged"]:
            names.append(".".join(filter(None, (operator["name"], operator["overload"]))))
            _define(definitions, names[-1], operator)
        elif not operator["defined_on_load"]:
            declared.append(_declare(operator))
    reader = _SwitchReader(_read_switch)
    check = _DeviceCheck(lambda *arguments: _check_device(record, *arguments))
    library.kernel_wheels_register.restype = ctypes.c_char_p
    failure = library.kernel_wheels_register(
        record["namespace"].encode(),
        (ctypes.c_char_p * len(names))(*(name.encode() for name in names)),
        ctypes.c_size_t(len(names)),
        check,
        reader,
    )
    if failure:
        raise ImportError(f"{record['wheel']} cannot register its operators: {failure.decode()}.")
    traceable = list(map(_make_traceable, _own_operators(record)))
    bridged = [operator for operator in _own_operators(record) if operator["bridged"]]
    direct = _direct.speed_up(str(_FOLDER / record["library"]), record, bridged)
    return library, definitions, declared, check, reader, traceable, direct


def _declare(operator: Record) -> object:
    """What the fork's TORCH_LIBRARY block would have defined."""
    definitions = torch.library.Library(operator["namespace"], "FRAGMENT")  # type: ignore[no-untyped-call]
    tags = [getattr(torch.Tag, name) for name in operator["tags"]]
    definitions.define(operator["schema"], tags=tags)  # type: ignore[no-untyped-call]
    return definitions


def _read_switch(name: bytes) -> int:
    try:
        return int(_SWITCHES[name]())
    except Exception:  # ctypes would swallow it and return garbage
        return -1


def _define(definitions: Any, name: str, operator: Record) -> None:
    definitions.define(operator["schema"])
    # As with a pybind function, autograd does not see the call itself.
    definitions.impl(name, torch.library.fallthrough_kernel, "Autograd")


def _make_traceable(described: Record) -> object:
    namespace = described["namespace"]
    packet = getattr(getattr(torch.ops, namespace), described["name"])
    operator = getattr(packet, described["overload"] or "default")
    fake = _fakes.fake_for(operator, described)
    if fake is None:
        return None
    definitions = torch.library.Library(namespace, "FRAGMENT")  # type: ignore[no-untyped-call]
    torch.library.register_fake(operator, fake, lib=definitions)
    if described["has_fake"]:
        _aliasing.add_twin(definitions, operator, fake)
    return definitions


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
