"""Intercepts each call of the wheel's operators, also from inside the wheel's own Python code."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from . import tensors
from .record import Record

Problem = tuple[str, str]  # its kind and its text
# Runs one operator, and returns its results and the problems that it found.
Inspector = Callable[[Any, Sequence[Any], Mapping[str, Any]], tuple[Any, list[Problem]]]

_ADVICE_FOR_PYBIND = {"write": "list it in `mutates`", "alias": "list it in `aliases`"}
_ADVICE_FOR_TORCH_LIBRARY = {
    "write": "patch the schema in the fork's TORCH_LIBRARY block to mark it `Tensor(a!)`",
    "alias": "patch the schema in the fork's TORCH_LIBRARY block to mark both `Tensor(a)`",
}


class Watch(TorchDispatchMode):
    def __init__(self, record: Record, inspect: Inspector | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.called: set[str] = set()
        self.problems: list[str] = []
        self._inspect = inspect
        self._operators = {
            f"{op['namespace']}::{op['schema'].partition('(')[0].strip()}": op
            for op in record["operators"]
        }

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        described = self._operators.get(func.name())
        if described:
            self.called.add(described["name"])
        if not (described and self._inspect):
            return func(*args, **(kwargs or {}))
        results, problems = self._inspect(func, args, kwargs or {})
        advice = _ADVICE_FOR_PYBIND if described["bridged"] else _ADVICE_FOR_TORCH_LIBRARY
        self.problems += [
            "; ".join(filter(None, (f"{described['name']} {problem}", advice.get(kind))))
            for kind, problem in problems
        ]
        return results


@contextlib.contextmanager
def calls_of(functions: Mapping[str, object]) -> Iterator[set[str]]:
    """The names of those that get called. They are not operators, so no mode sees them."""
    called: set[str] = set()

    def on_event(_: object, event: str, callee: object) -> None:
        if event == "c_call":
            called.update(name for name, function in functions.items() if function is callee)

    before = sys.getprofile()
    sys.setprofile(on_event if functions else before)
    try:
        yield called
    finally:
        sys.setprofile(before)


def against_schema(
    operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, list[Problem]]:
    """Undeclared writes, and results that alias an argument without the schema saying so."""
    declared = {argument.name: argument.alias_info for argument in operator._schema.arguments}
    given = {**dict(zip(declared, args, strict=False)), **kwargs}
    writable = {n: v for n, v in given.items() if declared[n] and declared[n].is_write}
    read_only = {
        name: (tensor, tensors.element_bytes(tensor))
        for name, tensor in tensors.tensors_in(given).items()
        if not any(_overlap(tensor, other) for other in tensors.tensors_in(writable).values())
    }
    results = operator(*args, **kwargs)
    problems = [
        ("write", f"writes its argument {name}, which its schema calls read-only")
        for name, (tensor, before) in read_only.items()
        if not torch.equal(before, tensors.element_bytes(tensor))
    ]
    return results, problems + list(_undeclared_aliases(operator, given, results))


def _undeclared_aliases(operator: Any, given: Mapping[str, Any], results: Any) -> Iterator[Problem]:
    returns = operator._schema.returns
    each = [results] if len(returns) == 1 else results or ()
    for position, (declared, result) in enumerate(zip(returns, each, strict=True)):
        for tensor in () if declared.alias_info else tensors.tensors_in(result).values():
            for name, argument in tensors.tensors_in(given).items():
                if tensors.share_storage(tensor, argument):
                    yield "alias", f"returns its argument {name} as result {position}"


def _overlap(first: Tensor, second: Tensor) -> bool:
    (low, high), (other_low, other_high) = _span(first), _span(second)
    return low < other_high and other_low < high


def _span(tensor: Tensor) -> tuple[int, int]:
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def against_fake(
    operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, list[Problem]]:
    """Where the fake implementation and the kernel disagree about the results."""
    results = operator(*args, **kwargs)
    # Imported here because it is slow. It lets a fake leave a size open, with `new_dynamic_size`.
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    mode = FakeTensorMode(allow_fallback_kernels=False, shape_env=ShapeEnv())
    fake_args, fake_kwargs = tensors.mapped(
        (args, kwargs), lambda tensor: mode.from_tensor(tensor, static_shapes=True)
    )
    try:
        with mode:
            fake = dict(tensors.leaves(operator(*fake_args, **fake_kwargs), "result"))
    except Exception as error:
        return results, [("fake", f"fails on fake tensors: {type(error).__name__}: {error}")]
    real = dict(tensors.leaves(results, "result"))
    if real.keys() != fake.keys():
        return results, [("fake", f"returns {', '.join(real)}, but its fake {', '.join(fake)}")]
    wrong = (name for name in real if not _matches(real[name], fake[name]))
    return results, [
        ("fake", f"gives {name} as {_layout(real[name])}, but its fake as {_layout(fake[name])}")
        for name in wrong
    ]


def _matches(real: Any, fake: Any) -> bool:
    if not (isinstance(real, Tensor) and isinstance(fake, Tensor)):
        return not isinstance(real, Tensor) and not isinstance(fake, Tensor)
    if (real.dtype, real.device, real.dim()) != (fake.dtype, fake.device, fake.dim()):
        return False
    pairs = list(zip(real.shape, fake.shape, strict=True))
    strides = zip(real.shape, real.stride(), fake.stride(), strict=True)
    pairs += [(step, other) for size, step, other in strides if size > 1 and real.numel()]
    return all(number == other for number, other in pairs if isinstance(other, int))


def _layout(value: Any) -> str:
    if not isinstance(value, Tensor):
        return repr(value)
    shape, strides = list(value.shape), list(value.stride())
    return f"{value.dtype} {shape} with strides {strides} on {value.device}"
