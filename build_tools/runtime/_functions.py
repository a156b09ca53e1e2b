"""Makes the module's functions: torch operator objects that take arguments by pybind's rules.

An operator object forwards each call to its `_op`, which is replaced here by a function of the
library. So torch.compile and torch.library still see an operator, and traces use the same rules.
"""

import ctypes
import functools
import inspect
import pkgutil
import reprlib
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from operator import or_
from typing import Any, NoReturn

import torch
from torch._ops import OpOverload, OpOverloadPacket

from ._hooks import BridgeTypeError, is_tracing, never_compiled
from ._kernel_watch import KernelWatch
from ._operators import operator_of, packet_of, schema_name
from ._record import Operator

_C: Any = torch._C
_RESTORED = ("Autocast", "AutogradFunc", "ADInplaceOrView", "Negative", "Conjugate", "ZeroTensor")
_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)
_caller = threading.local()


class Overload:
    """One `m.def`. bridge/src/python/function.cpp reads its attributes by name."""

    def __init__(
        self,
        position: int,
        described: Operator,
        arguments: Sequence[Mapping[str, Any]],
        watched_keys: tuple[str, ...],
    ) -> None:
        """`arguments` come from the loaded library. The operator must be defined already."""
        operator = operator_of(described)
        self.position = position  # among the module's `m.def`s
        self.described = described  # as the build saw it
        self.types = [argument["type"] for argument in arguments]
        self.schema_names = tuple(argument.name for argument in operator._schema.arguments)
        pairs = zip(arguments, self.schema_names, strict=True)
        self.names = tuple(sys.intern(argument["name"] or name) for argument, name in pairs)
        self.defaults = {i: a["default"] for i, a in enumerate(arguments) if "default" in a}
        self.watch = KernelWatch(operator, watched_keys)
        self.has_user_kernel = self.watch.has_user_kernel
        self.reasons_to_ask = ctypes.addressof(self.watch.reasons_to_ask)


# An overload, and what calls it through the dispatcher.
_Route = tuple[Overload, Callable[..., Any]]


class FunctionMaker:
    """It must outlive the functions, which borrow its objects."""

    def __init__(self, library: ctypes.PyDLL, module: str, may_subclass: bool) -> None:
        self._library, self._module, self._may_subclass = library, module, may_subclass
        self._kept: list[object] = []
        self._subclasses: dict[type, type] = {}

    def bind(self, overloads: Sequence[Overload]) -> Any:
        """The module's function for all `m.def`s of one name."""
        described = overloads[0].described
        packet, operators = packet_of(described), [operator_of(o.described) for o in overloads]
        if not self._may_subclass and not (_calls_its_op(packet) and _calls_its_op(operators[0])):
            # Then torch.compile treats it like a pybind function, with a graph break.
            return self._function(list(zip(overloads, operators, strict=True)))
        routes = [(o, operator._op) for o, operator in zip(overloads, operators, strict=True)]
        if len(overloads) > 1:
            packet = self._with_op(packet, self._function(routes))
        else:  # the packet is not the module's function, so it still accepts all that torch does
            of_packet = self._function([(overloads[0], packet._op)], dispatches_mismatch=True)
            packet = self._with_op(packet, of_packet)
        namespace = getattr(torch.ops, described["namespace"])
        setattr(namespace, schema_name(described).partition(".")[0], packet)
        for route, plain in zip(routes, operators, strict=True):
            operator = self._with_op(plain, self._function([route]))
            operator._overloadpacket = packet
            setattr(packet, operator._overloadname, operator)
        function = packet if len(overloads) > 1 else operator_of(described)
        place = f"{self._module}:{described['name']}"
        function.__reduce_ex__ = lambda _: (pkgutil.resolve_name, (place,))
        function.__doc__ = described["doc"] or described["schema"]
        return function

    def keep_error_classes(self, described: Operator) -> None:
        """For a TORCH_LIBRARY operator: torch would turn its TypeError into a RuntimeError."""
        for target in (packet_of(described), operator_of(described)):
            if _calls_its_op(target):
                _replace_op(target, self._make("wrapper", target._op))

    def _function(self, routes: Sequence[_Route], dispatches_mismatch: bool = False) -> Any:
        @never_compiled
        def on_mismatch(args: Any, kwargs: Any, position: int, limits: str | None) -> Any:
            if dispatches_mismatch or any(map(_is_proxy, (*args, *kwargs.values()))):
                return routes[0][1](*args, **kwargs)
            _reject([overload for overload, _ in routes], args, kwargs, position, limits)

        wrapped = tuple((overload, _with_callers_state(dispatch)) for overload, dispatch in routes)
        return self._make("function", wrapped, on_mismatch)

    def _with_op(self, target: Any, function: Any) -> Any:
        """torch's `__call__` takes longer than a pybind call, so a subclass has one in C++."""
        _replace_op(target, function)
        if not self._may_subclass:
            return target
        made = self._make("operator", self._subclass(type(target)), function)
        vars(made).update(vars(target))
        del vars(made)["_op"]
        return made

    def _subclass(self, base: type) -> type:
        if base not in self._subclasses:
            size = max(OpOverload.__basicsize__, OpOverloadPacket.__basicsize__)
            made = self._make("subclass", base, f"{base.__module__}.{base.__name__}", size)
            made.__signature__, made.__copy__ = _ANY_ARGUMENTS, lambda operator: operator
            self._subclasses[base] = made
        return self._subclasses[base]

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
