"""Makes the module's functions: torch's operator objects, called by pybind's rules.

An operator object passes its calls to its `_op`, which is replaced by the library's own function.
So torch.compile and torch.library still see an operator, and traced calls follow the same rules.
"""

import ctypes
import pkgutil
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch

from . import _devices
from ._hooks import BridgeTypeError, find_hooks, never_compiled
from ._modes import with_callers_state
from ._operators import operator_of, packet_of
from ._record import Operator, Record

# Every key under which torch.library can put a kernel in the way of a call that would be direct.
_KEYS = (
    *("Autograd", "ADInplaceOrView", "BackendSelect", "Conjugate", "Negative", "ZeroTensor"),
    *("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"),
    "AutogradNestedTensor",
)
_KEYS_OF_A_DEVICE = ("{}", "Autograd{}", "Autocast{}", "NestedTensor{}", "Quantized{}")
_DEVICE_KEYS = {"cpu": ["CPU"], "cuda": ["CPU", "CUDA"], "npu": ["CPU", "PrivateUse1"]}


@dataclass(frozen=True)
class Binding:
    """One `m.def`."""

    position: int  # among the module's
    described: Operator  # by the build
    arguments: Sequence[Mapping[str, Any]]  # by the loaded library, with this process's defaults


@dataclass(frozen=True)
class _Overload:
    """What bridge/src/python/function.cpp reads."""

    position: int
    dispatch: Callable[..., Any]
    names: tuple[str, ...]
    schema_names: tuple[str, ...]
    defaults: Mapping[int, object]
    registration_keys: tuple[str, ...]


def registration_keys(record: Record, operator: Any) -> tuple[str, ...]:
    """As torch.library would note a kernel that replaces ours."""
    # A further module may be for the CPU alone, but its library is built like the others.
    devices = _DEVICE_KEYS["cuda" if record["cuda"] else _devices.device_type(record)]
    keys = (*_KEYS, *(key.format(device) for device in devices for key in _KEYS_OF_A_DEVICE))
    return tuple(f"{operator.name().replace('::', '/')}/{key}" for key in keys)


class FunctionMaker:
    """It must outlive the functions, which borrow its objects."""

    def __init__(self, path: str, record: Record) -> None:
        self._record, self._library = record, ctypes.PyDLL(path)
        self._hooks = find_hooks(self._library)
        self._kept: list[object] = []

    def bind(self, bindings: Sequence[Binding]) -> Any:
        """The module's function for all `m.def`s of one name."""
        packet = packet_of(bindings[0].described)
        operators = [operator_of(binding.described) for binding in bindings]
        if not _calls_its_op(packet) or not _calls_its_op(operators[0]):
            # Then torch.compile treats it as it does a pybind function, with a graph break.
            return self._function(bindings, operators)
        dispatches = [operator._op for operator in operators]
        for binding, operator in zip(bindings, operators, strict=True):
            _replace_op(operator, self._function([binding], [operator._op]))
        if len(bindings) > 1:
            _replace_op(packet, self._function(bindings, dispatches))
        else:  # not the module's function, so it still takes all that torch.ops does
            _replace_op(packet, self._function(bindings, [packet._op], otherwise=packet._op))
        function = packet if len(bindings) > 1 else operators[0]
        place = f"{self._record['module']}:{bindings[0].described['name']}"
        function.__reduce_ex__ = lambda _: (pkgutil.resolve_name, (place,))
        function.__doc__ = bindings[0].described["doc"] or bindings[0].described["schema"]
        return function

    def keep_error_classes(self, described: Operator) -> None:
        """For a TORCH_LIBRARY operator, whose TypeError torch would make a RuntimeError."""
        for target in (packet_of(described), operator_of(described)):
            if _calls_its_op(target):
                _replace_op(target, self._make("wrapper", target._op))

    def _function(
        self,
        bindings: Sequence[Binding],
        dispatches: Sequence[Callable[..., Any]],
        otherwise: Callable[..., Any] | None = None,
    ) -> Any:
        overloads = tuple(map(self._overload, bindings, dispatches))

        @never_compiled
        def on_mismatch(args: Any, kwargs: Any, position: int, limits: str | None) -> Any:
            if otherwise:
                return otherwise(*args, **kwargs)
            if any(map(_is_stand_in, (*args, *kwargs.values()))):
                return dispatches[0](*args, **kwargs)
            _reject(bindings, overloads, args, kwargs, position, limits)

        return self._make("function", overloads, on_mismatch)

    def _overload(self, binding: Binding, dispatch: Callable[..., Any]) -> _Overload:
        operator, arguments = operator_of(binding.described), binding.arguments
        schema_names = tuple(argument.name for argument in operator._schema.arguments)
        return _Overload(
            binding.position,
            with_callers_state(dispatch),
            tuple(a["name"] or name for a, name in zip(arguments, schema_names, strict=True)),
            schema_names,
            {index: a["default"] for index, a in enumerate(arguments) if "default" in a},
            registration_keys(self._record, operator),
        )

    def _make(self, what: str, *objects: object) -> Any:
        self._kept.append(objects)
        make = getattr(self._library, f"kernel_wheels_make_{what}")
        make.restype = ctypes.py_object
        return make(ctypes.byref(self._hooks), *map(ctypes.py_object, objects))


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
    # TorchScript knows an operator by this function's identity.
    if name := torch.jit._builtins._find_builtin(target._op):  # type: ignore[no-untyped-call]
        torch.jit._builtins._register_builtin(function, name)
    target._op = function


def _is_stand_in(value: object) -> bool:
    """Such as torch.fx's Proxy, which records the call by its own hook."""
    if isinstance(value, list | tuple):
        return any(map(_is_stand_in, value))
    return hasattr(type(value), "__torch_function__") and not isinstance(value, torch.Tensor)


def _reject(
    bindings: Sequence[Binding],
    overloads: Sequence[_Overload],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    position: int,
    limits: str | None,
) -> NoReturn:
    cause = ""
    if position >= 0:
        first, argument = overloads[0], bindings[0].arguments[position]
        name = first.names[position]
        given = {**dict(zip(first.names, args, strict=False)), **kwargs}
        value = given.get(name, given.get(first.schema_names[position], argument.get("default")))
        cause = f": argument {position + 1} ({name}) is {_shown(value)}, "
        if limits and isinstance(value, int) and "[" not in argument["type"]:
            cause += f"outside its C++ type's range of {limits}"
        else:
            cause += f"which does not convert to {argument['type']}"
            cause += f" (from {limits})" if limits else ""
    called = [*map(_shown, args), *(f"{name}={_shown(value)}" for name, value in kwargs.items())]
    supported = "".join(f"\n    {binding.described['schema']}" for binding in bindings)
    raise BridgeTypeError(
        f"{bindings[0].described['name']}(): incompatible function arguments{cause}.\n"
        f"It takes:{supported}\nCalled with: ({', '.join(called)})"
    )


def _shown(value: object) -> str:
    return "a Tensor" if isinstance(value, torch.Tensor) else reprlib.repr(value)
