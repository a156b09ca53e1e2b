"""A smoke case, as a recipe writes it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

RESULT = "result"
# In the order in which they run. The last is the most likely to crash the process.
CHECKS = (RESULT, "read-only", "fake", "repeat", "stream", "graph", "compile", "unaligned")


@dataclass(frozen=True, kw_only=True)
class Case:
    """Inputs, a plain-torch reference and a tolerance.

    Attributes:
        name: Unique in the wheel.
        operators: The operators that it tests. It fails if one of them is never called.
        inputs: Makes keyword arguments on the CPU, with torch's generator seeded. They reach the
            device with their strides, offsets and shared storage intact.
        reference: Takes those arguments on the CPU and returns what the call should. It writes
            whatever arguments the call should write.
        tolerance: The largest `‖actual - expected‖ / ‖expected‖` for each floating tensor, or one
            number for each result. Integers, infinities and NaNs must be equal.
        call: Takes the arguments on the device. By default it is the one operator itself.
        feature: The recipe's feature that it needs.
        capabilities: Globs of the devices that it runs on, such as `"10.*"` or `"A2"`.
        waive: The checks to skip, each with the reason.
        timed: Whether `smoke --compare` times it.
    """

    name: str
    operators: str | Sequence[str]
    inputs: Callable[[], Mapping[str, Any]]
    reference: Callable[..., Any]
    tolerance: float | Sequence[float]
    call: Callable[..., Any] | None = None
    feature: str | None = None
    capabilities: str | Sequence[str] = "*"
    waive: Mapping[str, str] = field(default_factory=dict)
    timed: bool = True

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise ValueError(f"the case {self.name!r} {problem}")

    @property
    def operator_names(self) -> tuple[str, ...]:
        return _as_tuple(self.operators)

    @property
    def capability_globs(self) -> tuple[str, ...]:
        return _as_tuple(self.capabilities)

    def _problem(self) -> str | None:
        if not self.name.strip():
            return "needs a name"
        if not self.operator_names:
            return "names no operator"
        if self.call is None and len(self.operator_names) > 1:
            return "names several operators, so it needs a `call`"
        limits = self.tolerance if isinstance(self.tolerance, Sequence) else [self.tolerance]
        if not all(isinstance(n, int | float) and 0 <= n < math.inf for n in limits):
            return f"has the tolerance {self.tolerance!r}; give finite numbers of 0 or more"
        for check, reason in self.waive.items():
            if check not in CHECKS[1:]:
                return f"cannot waive {check!r}; choose from {', '.join(CHECKS[1:])}"
            if not isinstance(reason, str) or not reason.strip():
                return f"waives {check!r} without a reason"
        return None


def _as_tuple(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
