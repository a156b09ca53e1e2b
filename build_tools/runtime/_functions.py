"""Makes the module's functions: torch operator objects that take arguments by pybind's rules.

An operator object forwards each call to its `_op`, which is replaced here by a function of the
library. So torch.compile and torch.library still see an operator, and traces use the same rules.
"""

import ctypes
import functools
import pkgutil
import reprlib
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import or_
from typing import Any, NoReturn

import torch

from . import _devices
from ._hooks import BridgeTypeError, is_tracing, never_compiled
from ._operators import operator_of, packet_of
from ._record import Operator, Record

# A call must use the dispatcher if the user registers a kernel under one of these dispatch keys.
_KEYS = (
    *("Autograd", "ADInplaceOrView", "BackendSelect", "Conjugate", "Negative", "ZeroTensor"),
    *("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"),
    "AutogradNestedTensor",
)
_PER_DEVICE_KEYS = ("{}", "Autograd{}", "Autocast{}", "NestedTensor{}", "Quantized{}")
_DEVICE_KEYS = {"cpu": ["CPU"], "cuda": ["CPU", "CUDA"], "npu": ["CPU", "PrivateUse1"]}
_C: Any = torch._C
_RESTORED = ("Autocast", "AutogradFunc", "ADInplaceOrView", "Negative", "Conjugate", "ZeroTensor")
_caller = threading.local()


@dataclass(frozen=True)
class Overload:
    """One `m.def`. bridge/src/python/function.cpp reads these fields by name."""

    position: int  # among the module's `m.def`s
    described: Operator  # as the build saw it
    types: tuple[str, ...]
    names: tuple[str, ...]  # from py::arg, or else from the schema
    schema_names: tuple[str, ...]
    defaults: Mapping[int, object]  # their values in this process
    registration_keys: tuple[str, ...]  # what REGISTRATIONS has if a user's kernel applies
    dispatch: Callable[..., Any]  # calls it through the dispatcher


def make_overload(
    record: Record, position: int, described: Operator, arguments: Sequence[Mapping[str, Any]]
) -> Overload:
    """`arguments` come from the loaded library. The operator must be defined already."""
    operator = operator_of(described)
    schema_names = tuple(argument.name for argument in operator._schema.arguments)
    # A further module may be for the CPU alone, but its library is built like the others.
    devices = _DEVICE_KEYS["cuda" if record["cuda"] else _devices.device_type(record)]
    keys = (*_KEYS, *(key.format(device) for device in devices for key in _PER_DEVICE_KEYS))
    prefix = operator.name().replace("::", "/")
    return Overload(
        position,
        described,
        tuple(argument["type"] for argument in arguments),
        tuple(a["name"] or name for a, name in zip(arguments, schema_names, strict=True)),
        schema_names,
        {index: a["default"] for index, a in enumerate(arguments) if "default" in a},
        tuple(f"{prefix}/{key}" for key in keys),
        operator,
    )


class FunctionMaker:
    """It must outlive the functions, which borrow its objects."""

    def __init__(self, library: ctypes.PyDLL, module: str) -> None:
        self._library, self._module = library, module
        self._kept: list[object] = []

    def bind(self, overloads: Sequence[Overload]) -> Any:
        """The module's function for all `m.def`s of one name."""
        described = overloads[0].described
        packet, operators = packet_of(described), [operator_of(o.described) for o in overloads]
        if not _calls_its_op(packet) or not _calls_its_op(operators[0]):
            # Then torch.compile treats it like a pybind function, with a graph break.
            return self._function(overloads)
        overloads = [replace(o, dispatch=operator_of(o.described)._op) for o in overloads]
        for overload, operator in zip(overloads, operators, strict=True):
            _replace_op(operator, self._function([overload]))
        if len(overloads) > 1:
            _replace_op(packet, self._function(overloads))
        else:  # the packet is not the module's function, so it still accepts all that torch does
            of_packet = replace(overloads[0], dispatch=packet._op)
            _replace_op(packet, self._function([of_packet], dispatches_mismatch=True))
        function = packet if len(overloads) > 1 else operators[0]
        place = f"{self._module}:{described['name']}"
        function.__reduce_ex__ = lambda _: (pkgutil.resolve_name, (place,))
        function.__doc__ = described["doc"] or described["schema"]
        return function

    def keep_error_classes(self, described: Operator) -> None:
        """For a TORCH_LIBRARY operator: torch would turn its TypeError into a RuntimeError."""
        for target in (packet_of(described), operator_of(described)):
            if _calls_its_op(target):
                _replace_op(target, self._make("wrapper", target._op))

    def _function(self, overloads: Sequence[Overload], dispatches_mismatch: bool = False) -> Any:
        @never_compiled
        def on_mismatch(args: Any, kwargs: Any, position: int, limits: str | None) -> Any:
            if dispatches_mismatch or any(map(_is_proxy, (*args, *kwargs.values()))):
                return overloads[0].dispatch(*args, **kwargs)
            _reject(overloads, args, kwargs, position, limits)

        wrapped = tuple(replace(o, dispatch=_with_callers_state(o.dispatch)) for o in overloads)
        return self._make("function", wrapped, on_mismatch)

    def _make(self, what: str, *objects: object) -> Any:
        self._kept.append(objects)
        make = getattr(self._library, f"kernel_wheels_make_{what}")
        make.restype = ctypes.py_object
        return make(*map(ctypes.py_object, objects))


def _calls_its_op(target: Any) -> bool:
    if "_op" not in vars(target):
        return False
    own, target._op = target._op, lambda: target
    try:
        return target() is target
    except Exception:
        return False
    finally:
        target._op = own


def _replace_op(target: Any, function: Any) -> None:
    function.__module__ = target._op.__module__
    # TorchScript recognises an operator by the identity of this function.
    if name := torch.jit._builtins._find_builtin(target._op):
        torch.jit._builtins._register_builtin(function, name)
    target._op = function


def _is_proxy(value: object) -> bool:
    """Whether it is like torch.fx's Proxy, which records the call in its `__torch_function__`."""
    if isinstance(value, list | tuple):
        return any(map(_is_proxy, value))
    return hasattr(type(value), "__torch_function__") and not isinstance(value, torch.Tensor)


def _reject(
    overloads: Sequence[Overload],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    position: int,
    limits: str | None,
) -> NoReturn:
    cause, first = "", overloads[0]
    if position >= 0:
        name, expected = first.names[position], first.types[position]
        given = dict(zip(first.names, args, strict=False)) | dict(kwargs)
        default = first.defaults.get(position)
        value = given.get(name, given.get(first.schema_names[position], default))
        cause = f": argument {position + 1} ({name}) is {_short_repr(value)}, "
        if limits and isinstance(value, int) and "[" not in expected:
            cause += f"outside its C++ type's range of {limits}"
        else:
            cause += f"which does not convert to {expected}"
            cause += f" (from {limits})" if limits else ""
    called = [
        *map(_short_repr, args),
        *(f"{name}={_short_repr(value)}" for name, value in kwargs.items()),
    ]
    supported = "".join(f"\n    {overload.described['schema']}" for overload in overloads)
    raise BridgeTypeError(
        f"{first.described['name']}(): incompatible function arguments{cause}.\n"
        f"It takes:{supported}\nCalled with: ({', '.join(called)})"
    )


def _short_repr(value: object) -> str:
    return "a Tensor" if isinstance(value, torch.Tensor) else reprlib.repr(value)


def _with_callers_state(dispatch: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the ATen calls inside a function behave the same with and without a dispatch mode.

    torch runs a mode's handler with autocast, autograd and lazy views switched off, because it has
    applied them to the operator. So when the handler forwards the call, switch them back on.
    """

    @never_compiled
    def call(*args: Any, **kwargs: Any) -> Any:
        excluded, before = _C._dispatch_tls_local_exclude_set(), getattr(_caller, "excluded", None)
        if before is None:
            _caller.excluded = excluded
            try:
                return dispatch(*args, **kwargs)
            finally:
                _caller.excluded = None
        if is_tracing():
            return dispatch(*args, **kwargs)
        included = _C._dispatch_tls_local_include_set()
        with _C._ForceDispatchKeyGuard(included, excluded - (_restored_keys() - before)):
            return dispatch(*args, **kwargs)

    return call


@functools.cache
def _restored_keys() -> Any:
    keys = (key for name, key in _C.DispatchKey.__members__.items() if name.startswith(_RESTORED))
    return functools.reduce(or_, map(_C.DispatchKeySet, keys))
