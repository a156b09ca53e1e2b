"""One case on one device: its inputs, its expected results, and its actual results."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from . import tensors
from .case import Case
from .judge import CheckFailedError, relative_error
from .record import Record, python_objects

_CPU = torch.device("cpu")
Arguments = dict[str, Any]


class NotRunError(Exception):
    """This machine cannot run the check."""


@dataclass(frozen=True)
class Outcome:
    """On the CPU: what a call returned, and the arguments that it is meant to write."""

    returned: Any
    written: dict[str, Tensor]

    def parts(self) -> dict[str, Any]:
        return {**dict(tensors.leaves(self.returned, "result")), **self.written}


class Trial:
    def __init__(self, case: Case, module: ModuleType, device: torch.device) -> None:
        self.case = case
        self.device = device
        self.record: Record = module.__kernel_wheels__
        self.call: Callable[..., Any] = case.call or attrgetter(case.operator_names[0])(module)
        names = python_objects(self.record, "function")
        self.python_functions = {name: attrgetter(name)(module) for name in names}
        self.runtime: Any = getattr(torch, device.type)  # such as torch.cuda or torch.npu
        self.exact = False
        self.compile_backend = "inductor"
        torch.manual_seed(0)
        self.inputs: Arguments = dict(case.inputs())

    def arguments(self) -> Arguments:
        """A fresh copy of the inputs, on the device."""
        return dict(tensors.copied(self.inputs, self.device))

    def synchronize(self) -> None:
        if self.device.type != "cpu":
            self.runtime.synchronize(self.device)

    def new_graph(self) -> Any:
        return getattr(self.runtime, f"{self.device.type.upper()}Graph")()

    def changed(self, arguments: Arguments) -> list[str]:
        """The names of the tensors that no longer equal the inputs."""
        before, now = tensors.tensors_in(self.inputs), tensors.tensors_in(arguments)
        bits = tensors.element_bytes
        return [name for name in before if not bits(before[name]).equal(bits(now[name]).cpu())]

    @functools.cached_property
    def expected(self) -> Outcome:
        arguments = tensors.copied(self.inputs, _CPU)
        returned = self.case.reference(**arguments)
        after = tensors.tensors_in(arguments)
        expected = Outcome(returned, {name: after[name] for name in self.changed(arguments)})
        parts = expected.parts().values()
        if not any(p.numel() if isinstance(p, Tensor) else p is not None for p in parts):
            raise ValueError("the reference returns and writes nothing, so the case proves nothing")
        return expected

    @functools.cached_property
    def first(self) -> Outcome:
        return self.run(self.call, self.arguments())

    def run(self, call: Callable[..., Any], arguments: Arguments) -> Outcome:
        return self.collect(call(**arguments), arguments)

    def collect(self, returned: Any, arguments: Arguments) -> Outcome:
        """Read the results in the order of the current stream, then overwrite them."""
        given = tensors.tensors_in(arguments)
        written = {name: given[name] for name in self.expected.written}
        outcome = Outcome(*tensors.mapped((returned, written), lambda t: t.to(_CPU, copy=True)))
        self.synchronize()
        tensors.poison(returned)
        return outcome

    def require_close(self, outcome: Outcome, when: str = "") -> float:
        """Returns the largest relative error."""
        actual, expected = outcome.parts(), self.expected.parts()
        if actual.keys() != expected.keys():
            raise CheckFailedError(f"{when}it gives {', '.join(actual)}, not {', '.join(expected)}")
        limits = self._tolerances().items()
        return max(_error(when + n, actual[n], expected[n], limit) for n, limit in limits)

    def require_same(self, outcome: Outcome, when: str, exact: bool) -> None:
        self.require_close(outcome, when)
        for name, first in self.first.parts().items() if exact else ():
            _error(f"{when}against the first call, {name}", outcome.parts()[name], first, 0)

    def _tolerances(self) -> dict[str, float]:
        given, returned = self.case.tolerance, self.expected.returned
        if not isinstance(given, Sequence):
            return dict.fromkeys(self.expected.parts(), given)
        results = returned if isinstance(returned, list | tuple) else [returned]
        if len(given) != len(results):
            raise ValueError(f"the case has {len(given)} tolerances for {len(results)} results")
        each = [limit for limit, r in zip(given, results, strict=True) for _ in tensors.leaves(r)]
        each += [max(given)] * len(self.expected.written)
        return dict(zip(self.expected.parts(), each, strict=True))


def _error(subject: str, actual: Any, expected: Any, tolerance: float) -> float:
    try:
        return relative_error(actual, expected, tolerance)
    except CheckFailedError as mismatch:
        raise CheckFailedError(f"{subject} {mismatch}") from None
