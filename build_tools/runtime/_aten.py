"""What the library asks of torch in Python, because the stable ABI cannot carry it."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from ._hooks import never_compiled

_C: Any = torch._C
# In the order of bridge/src/aten/call.cpp.
_ERRORS = (IndexError, ValueError, TypeError, NotImplementedError, torch.OutOfMemoryError)
_CAPSULE_NAME = b"dltensor"  # a capsule only borrows its name
_NewCapsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)


def register_aten(library: ctypes.PyDLL, schemas: Sequence[str]) -> None:
    """`schemas` are those of the ATen operators that the library calls, as they were built."""
    changed = [text.encode() for text in schemas if _is_changed(text)]
    array = (ctypes.c_char_p * len(changed))(*changed)
    library.kernel_wheels_register_aten(ctypes.py_object(_call), array, ctypes.c_size_t(len(array)))


@never_compiled
def _call(name: str, arguments: list[Any]) -> list[Any] | tuple[int, str]:
    """Returns a list of results, or an error's class and message."""
    try:
        with _C.DisableTorchFunction():  # it does not apply to calls from C++
            result = _callee(name)(*arguments)
    except Exception as error:
        classes = (index for index, kind in enumerate(_ERRORS) if isinstance(error, kind))
        return next(classes, -1), str(error)
    return list(result) if isinstance(result, tuple) else [result]


@functools.cache
def _callee(name: str) -> Callable[..., Any]:
    if name.startswith("aten::"):
        return _operator(name)
    from . import _generators

    return _FUNCTIONS.get(name) or getattr(_generators, name)


def _running_schema(text: str) -> Any:
    name, _, overload = text.partition("(")[0].partition(".")
    try:
        return _C._get_schema(name, overload)
    except RuntimeError:
        return None


def _is_changed(text: str) -> bool:
    running = _running_schema(text)
    return running is None or running != _C.parse_schema(text)


def _operator(text: str) -> Callable[..., Any]:
    """Passes the arguments by name, so that a schema may have gained or lost some with defaults."""
    built, running = _C.parse_schema(text), _running_schema(text)
    name = text.partition("(")[0]
    if running is None or _types(running.returns) != _types(built.returns):
        raise NotImplementedError(f"this wheel calls {name}, which torch {torch.__version__} lacks")
    packet = getattr(torch.ops.aten, built.name.removeprefix("aten::"))
    operator = getattr(packet, built.overload_name or "default")._op
    names = [argument.name for argument in built.arguments]
    known = {argument.name for argument in running.arguments}
    unknown = [argument for argument in built.arguments if argument.name not in known]

    def call(*values: Any) -> Any:
        given = dict(zip(names, values, strict=True))
        for argument in unknown:
            value = given.pop(argument.name)
            if not argument.has_default_value() or value != argument.default_value:
                raise NotImplementedError(
                    f"this wheel calls {name} with the argument `{argument.name}`, "
                    f"which torch {torch.__version__} lacks"
                )
        return operator(**given)

    return call


def _types(results: Sequence[Any]) -> list[str]:
    return [str(result.type) for result in results]


def _from_blob(managed: int, borrowed: torch.Tensor) -> torch.Tensor:
    """A tensor like `borrowed`, whose storage owns the DLPack tensor at the address `managed`."""
    capsule = _NewCapsule(("PyCapsule_New", ctypes.pythonapi))(managed, _CAPSULE_NAME, None)
    with _C._DisableTorchDispatch():
        storage = from_dlpack(capsule).untyped_storage()
        return borrowed.new_empty(0).set_(storage, 0, borrowed.shape, borrowed.stride())


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "from_blob": _from_blob,
    "requires_grad": lambda tensor: tensor.requires_grad,
    "describe": str,
}
