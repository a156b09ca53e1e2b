"""Lets a plain eager call skip the dispatcher, which costs more than most launchers do.

The operator stays an operator: the call goes the ordinary way whenever a mode, a tracer, the
profiler, a tensor subclass or a kernel registered from Python could tell the difference.
"""

import ctypes
import functools
import os
from typing import Any

import torch

from ._checks import Record

# Released, so their insides no longer change. Later ones have a stable way.
_KNOWN_INSIDE = ("2.10.", "2.11.", "2.12.", "2.13.")
_WRAP = "_Z16THPVariable_WrapRKN2at10TensorBaseE"
_OWN_KEYS = ("Autograd", "Meta")
_OBJECTS = ("tensor_type", "parameter_type", "is_negated", "registrations")
# Asked through Python, these would cost a quarter of the whole call.
_QUESTIONS = {
    "has_function_mode": "_ZN2at4impl27torch_function_mode_enabledEv",
    "is_profiling": "_ZN5torch8profiler4impl15profilerEnabledEv",
    "includes_key": "_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE",
}
# Switched on by a dispatch mode, a torch.func transform and the tracer.
_WATCHING_KEYS = ("Python", "FuncTorchDynamicLayerFrontMode", "Tracer")


class _Hooks(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.py_object) for name in _OBJECTS),
        *((name, ctypes.c_void_p) for name in _QUESTIONS),
        ("watching_keys", ctypes.c_uint16 * len(_WATCHING_KEYS)),
        ("from_object", ctypes.c_void_p),
        ("to_object", ctypes.c_void_p),
        ("tensor_offset", ctypes.c_size_t),
        ("wrap", ctypes.c_void_p),
    )


def speed_up(path: str, record: Record, operators: list[Record]) -> list[object]:
    """`operators` are the module's, in its order. Returns what must stay alive."""
    if record["abi"] != "stable" or os.environ.get("KERNEL_WHEELS_ALWAYS_DISPATCH"):
        return []
    try:
        hooks = _hooks()
    except (AttributeError, OSError, RuntimeError):  # a torch that has moved one of them
        return []
    make = ctypes.PyDLL(path).kernel_wheels_direct_call
    make.restype = ctypes.c_void_p
    kept: list[object] = [hooks]
    for index, described in enumerate(operators):
        packet = getattr(getattr(torch.ops, described["namespace"]), described["name"])
        operator = getattr(packet, described["overload"] or "default")
        arguments = operator._schema.arguments
        objects = (
            getattr(operator, "_op", None),
            functools.partial(_is_overridden, operator.name()),
            tuple(argument.name for argument in arguments),
            {a.name: a.default_value for a in arguments if a.has_default_value()},
        )
        positional = ctypes.c_ssize_t(sum(not argument.kwarg_only for argument in arguments))
        given = map(ctypes.py_object, objects)
        if objects[0] and (
            made := make(ctypes.byref(hooks), ctypes.c_size_t(index), *given, positional)
        ):
            operator._op = ctypes.cast(made, ctypes.py_object).value
            kept.append(objects)
    return kept


def _hooks() -> _Hooks:
    inside: Any = torch._C
    tensor = torch.Tensor
    hooks = _Hooks(tensor, torch.nn.Parameter, tensor.is_neg, torch.library._impls)
    loaded = ctypes.CDLL(inside.__file__)  # answers for libtorch too

    def address(name: str) -> int | None:
        return ctypes.cast(loaded[name], ctypes.c_void_p).value

    for field, symbol in _QUESTIONS.items():
        setattr(hooks, field, address(symbol))
    hooks.watching_keys[:] = [inside._dispatch_key_parse(key).value for key in _WATCHING_KEYS]
    if not torch.__version__.startswith(_KNOWN_INSIDE):
        hooks.from_object = address("torch_tensor_from_pyobject")
        hooks.to_object = address("torch_tensor_to_pyobject")
        return hooks
    hooks.wrap, hooks.tensor_offset = address(_WRAP), object.__basicsize__
    probe = tensor()
    if ctypes.c_void_p.from_address(id(probe) + hooks.tensor_offset).value != probe._cdata:
        raise OSError("this torch keeps a tensor elsewhere in its object")
    return hooks


def _is_overridden(qualified_name: str) -> bool:
    prefix = qualified_name.replace("::", "/") + "/"
    keys = (
        key.removeprefix(prefix) for key in list(torch.library._impls) if key.startswith(prefix)
    )
    return any(key not in _OWN_KEYS for key in keys)
