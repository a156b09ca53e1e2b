"""Notices a kernel that torch.library gives an operator, whose calls must then be dispatched.

torch keeps the names of such kernels in a set. Looking up all names of one operator takes longer
than a whole call. But a set compares a new member with each member that has the same hash. So a
decoy with the hash of each name tells when that name is first added, and costs nothing until then.
"""

import ctypes
from collections.abc import Iterable
from typing import Any

from ._hooks import REGISTRATIONS, never_compiled

# The dispatch keys that a direct call would skip.
_KEYS = (
    *("Autograd", "ADInplaceOrView", "BackendSelect", "Conjugate", "Negative", "ZeroTensor"),
    *("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"),
    "AutogradNestedTensor",
)
_PER_DEVICE_KEYS = ("{}", "Autograd{}", "Autocast{}", "NestedTensor{}", "Quantized{}")
_DEVICE_KEYS = {"cpu": ["CPU"], "cuda": ["CPU", "CUDA"], "npu": ["CPU", "PrivateUse1"]}
_NOT_WATCHING, _NAME_SEEN = 0, 1


def watched_keys(device_type: str) -> tuple[str, ...]:
    devices = _DEVICE_KEYS[device_type]
    return (*_KEYS, *(key.format(device) for device in devices for key in _PER_DEVICE_KEYS))


class KernelWatch:
    def __init__(self, operator: Any, keys: tuple[str, ...]) -> None:
        self._prefix, self._keys = operator.name().replace("::", "/") + "/", keys
        self._names: list[str] = []
        self._decoys: list[_Decoy] = []
        # The library calls `has_user_kernel` only if one of these is set.
        self.reasons_to_ask = (ctypes.c_bool * 2)(True, False)

    def ignore(self, own_keys: Iterable[str]) -> None:
        """From now on, such an entry means a user's kernel. torch also lets theirs replace ours."""
        REGISTRATIONS.difference_update([self._prefix + key for key in own_keys])

    @never_compiled
    def has_user_kernel(self) -> bool:
        reasons = self.reasons_to_ask
        if reasons[_NOT_WATCHING]:
            self._names = [self._prefix + key for key in self._keys]
            self._decoys = [_Decoy(name, reasons) for name in self._names]
            REGISTRATIONS.update(self._decoys)
            reasons[_NOT_WATCHING] = False
        if not reasons[_NAME_SEEN]:
            return False
        if self._decoys:
            REGISTRATIONS.difference_update(self._decoys)
            self._decoys = []
        return not REGISTRATIONS.isdisjoint(self._names)


class _Decoy(str):
    """It is a string, as all other members are, but equals none."""

    __slots__ = ("_hash", "_reasons")
    _hash: int
    _reasons: Any

    def __new__(cls, name: str, reasons: Any) -> "_Decoy":
        decoy = super().__new__(cls, f"{name} (watched by kernel-wheels)")
        decoy._hash, decoy._reasons = hash(name), reasons
        return decoy

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        self._reasons[_NAME_SEEN] = True
        return other is self
