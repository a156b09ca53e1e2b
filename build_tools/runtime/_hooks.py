"""What the library needs from the running torch to convert arguments and to call directly.

A direct call skips the dispatcher, and relies on parts of torch that are not public. On a release
that the bridge was tested with, the library reads them in C++. On any other release it reads them
through Python, and only after a self-test at import has passed.
"""

import contextlib
import ctypes
import functools
import os
import types
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

_TESTED_VERSIONS = ("2.10", "2.11", "2.12", "2.13", "2.14")
_VERSIONS_WITHOUT_CONVERSION_IN_SHIM = _TESTED_VERSIONS[:4]
_WRAP = "_Z16THPVariable_WrapRKN2at10TensorBaseE"
_WRAP_MOVED = "_Z16THPVariable_WrapON2at10TensorBaseE"
_WRAP_DEVICE = "_Z13THPDevice_NewRKN3c106DeviceE"
_META = 14  # c10::DeviceType::Meta
# Called through Python, these would take a quarter of the time of a whole call.
_QUERIES = {
    "has_function_mode": "_ZN2at4impl27torch_function_mode_enabledEv",
    "is_profiling": "_ZN5torch8profiler4impl15profilerEnabledEv",
    "includes_key": "_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE",
}
# The dispatch keys of a dispatch mode, a torch.func transform and the TorchScript tracer.
_INTERCEPTING_KEYS = ("Python", "FuncTorchDynamicLayerFrontMode", "Tracer")
_ITERABLES = (
    *(types.GeneratorType, set, frozenset, map, zip),
    *map(type, ({}.keys(), {}.values(), {}.items())),
)
_PLAIN_NUMBERS: dict[Any, Any] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
_C: Any = torch._C
_skipped_code: set[int] = set()
_Function = TypeVar("_Function", bound=Callable[..., Any])
# torch.library adds "NAMESPACE/OPERATOR/KEY" to this set for each kernel that it registers.
REGISTRATIONS: set[str] = getattr(torch.library, "_impls", set())


class BridgeTypeError(TypeError, RuntimeError):
    """A TypeError, as pybind raises. Also a RuntimeError, as `torch.ops` raises."""


def never_compiled(function: _Function) -> _Function:
    """Keeps torch.compile from compiling the library's Python callbacks after a graph break.

    `torch.compiler.disable` does the same, but takes a second to import.
    """
    if id(function.__code__) not in _skipped_code:  # closures share theirs
        _skipped_code.add(id(function.__code__))
        with contextlib.suppress(AttributeError):
            frames = _C._dynamo.eval_frame
            skip = frames._FrameAction.SKIP
            frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


@never_compiled
def is_tracing() -> bool:
    """Whether calls are being recorded, as by torch.compile, rather than only run."""
    keys = (_C._TorchDispatchModeKey.FAKE, _C._TorchDispatchModeKey.PROXY)
    return any(_C._get_dispatch_mode(key) is not None for key in keys)


@never_compiled
def _concrete(value: Any) -> Any:
    for symbolic, plain in _PLAIN_NUMBERS.items():
        if isinstance(value, symbolic):
            return plain(value)
    return value


@never_compiled
def _is_numpy_bool(value: object) -> bool:
    return type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_")


@never_compiled
def _is_plain_class(subclass: Any) -> bool:
    """Whether the subclass overrides neither `__torch_function__` nor `__torch_dispatch__`."""
    on_function = getattr(subclass.__torch_function__, "__func__", subclass.__torch_function__)
    defaults = (vars(torch.Tensor)["__torch_function__"].__func__, _C._disabled_torch_function_impl)
    return (
        on_function in defaults and subclass.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    )


@functools.cache
@never_compiled
def _enum_code(value: object) -> int:
    """An operator with an int argument reads a dtype, a layout or a memory format as its number."""
    with _C.DisableTorchFunction(), _C._DisableTorchDispatch():
        return int(torch.ops.aten.add.int(value, 0))


@functools.cache
@never_compiled
def enum_value(kind: type, code: int) -> object:
    values = (value for value in vars(torch).values() if type(value) is kind)
    return {_enum_code(value): value for value in values}[code]


@never_compiled
def _needs_dispatcher() -> bool:
    return bool(
        _C._is_torch_function_mode_enabled()
        or _C._len_torch_dispatch_stack()
        or _C._are_functorch_transforms_active()
        or _C._is_tracing()
        or _C._autograd._profiler_enabled()
    )


# In the order of bridge/src/python/hooks.h.
_OBJECTS = {
    "tensor_type": torch.Tensor,
    "parameter_type": torch.nn.Parameter,
    "error_types": (
        *(RuntimeError, ValueError, IndexError, BridgeTypeError, NotImplementedError),
        *(OverflowError, MemoryError, torch.OutOfMemoryError),
    ),
    "symbolic_types": tuple(_PLAIN_NUMBERS),
    "concrete": _concrete,
    "is_numpy_bool": _is_numpy_bool,
    "is_iterable": never_compiled(lambda value: isinstance(value, _ITERABLES)),
    "is_plain_class": _is_plain_class,
    "is_tracing": is_tracing,
    "enum_code": _enum_code,
    "enum_value": enum_value,
}
_VALUE_TYPES = (torch.dtype, torch.layout, torch.memory_format, torch.device, torch.Generator)


class Hooks(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.py_object) for name in _OBJECTS),
        ("value_types", ctypes.py_object * len(_VALUE_TYPES)),
        ("torch_library", ctypes.c_void_p),
        *((name, ctypes.c_void_p) for name in _QUERIES),
        ("intercepting_keys", ctypes.c_uint16 * len(_INTERCEPTING_KEYS)),
        ("needs_dispatcher", ctypes.py_object),
        ("from_object", ctypes.c_void_p),
        ("to_object", ctypes.c_void_p),
        ("tensor_offset", ctypes.c_size_t),
        ("wrap", ctypes.c_void_p),
        ("wrap_moved", ctypes.c_void_p),
        ("wrap_device", ctypes.c_void_p),
    )

    def __init__(self) -> None:
        super().__init__(**_OBJECTS, value_types=_VALUE_TYPES)


def register_hooks(library: ctypes.PyDLL) -> Hooks:
    """The caller must keep the result alive."""
    hooks = Hooks()
    with contextlib.suppress(Exception):  # if torch's internals changed, use the dispatcher
        hooks = _with_tensor_conversion()
        if not os.environ.get("KERNEL_WHEELS_ALWAYS_DISPATCH"):
            hooks = _with_direct_calls(library)
    library.kernel_wheels_register_hooks(ctypes.byref(hooks))
    return hooks


def is_tested_release() -> bool:
    minor, _, patch = str(torch.__version__).partition("+")[0].rpartition(".")
    return minor in _TESTED_VERSIONS and patch.isdecimal()


@functools.cache
def _torch_library() -> ctypes.CDLL:
    return ctypes.CDLL(_C.__file__)  # also finds the symbols of libtorch


def _address(symbol: str) -> int | None:
    return ctypes.c_void_p.from_buffer(_torch_library()[symbol]).value


def _with_tensor_conversion() -> Hooks:
    hooks = Hooks()
    minor = ".".join(str(torch.__version__).split(".")[:2])
    if is_tested_release() or minor in _VERSIONS_WITHOUT_CONVERSION_IN_SHIM:
        hooks.wrap, hooks.tensor_offset = _address(_WRAP), object.__basicsize__
        hooks.wrap_moved = _address(_WRAP_MOVED if is_tested_release() else _WRAP)
        tensor, device = torch.Tensor(), torch.device("meta", 3)
        held = ctypes.c_void_p.from_address(id(tensor) + hooks.tensor_offset)
        _require(held.value == tensor._cdata)
        if ctypes.string_at(id(device) + hooks.tensor_offset, 2) == bytes([_META, 3]):
            hooks.wrap_device = _address(_WRAP_DEVICE)
    else:
        hooks.from_object = _address("torch_tensor_from_pyobject")
        hooks.to_object = _address("torch_tensor_to_pyobject")
    return hooks


def _with_direct_calls(library: ctypes.PyDLL) -> Hooks:
    hooks = _with_tensor_conversion()
    hooks.needs_dispatcher = _needs_dispatcher
    if not is_tested_release():
        _test_direct_calls(library, hooks, torch.Tensor())
        return hooks
    hooks.torch_library = _torch_library()._handle
    for field, symbol in _QUERIES.items():
        setattr(hooks, field, _address(symbol))
    hooks.intercepting_keys[:] = [_C._dispatch_key_parse(key).value for key in _INTERCEPTING_KEYS]
    return hooks


def _test_direct_calls(library: ctypes.PyDLL, hooks: Hooks, tensor: torch.Tensor) -> None:
    """Raises unless a tensor converts both ways, and modes, vmap and new kernels are detected."""
    library.kernel_wheels_register_hooks(ctypes.byref(hooks))
    round_trip = library.kernel_wheels_make_round_trip
    round_trip.restype = ctypes.py_object
    is_direct = functools.partial(round_trip, ctypes.py_object(tensor))
    _require(is_direct() is tensor)
    for mode in (TorchFunctionMode, TorchDispatchMode):
        with mode():
            _require(is_direct() is None)
    with torch._functorch.vmap.vmap_increment_nesting(1, "error"):
        _require(is_direct() is None)
    namespace = f"kernel_wheels_trial_{id(hooks)}"
    with torch.library._scoped_library(namespace, "DEF") as trial:
        trial.define("f.g(Tensor x) -> ()")
        trial.impl("f.g", lambda _: None, "CPU")
        _require(f"{namespace}/f.g/CPU" in REGISTRATIONS)


def _require(condition: bool) -> None:
    if not condition:
        raise RuntimeError("this torch differs from what a direct call assumes")
