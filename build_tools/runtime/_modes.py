"""Lets the ATen calls inside a function behave the same whether or not a dispatch mode sees it.

torch runs a mode's handler with autocast, autograd and lazy views switched off, since it has dealt
with them for the operator. It has not for the calls inside ours. So when the handler passes the
call on, they are switched back to what the first caller had.
"""

import functools
import operator
import threading
from collections.abc import Callable
from typing import Any

import torch

from ._hooks import is_tracing, never_compiled

_C: Any = torch._C
_KEY_PREFIXES = (
    "Autocast",
    "AutogradFunc",
    "ADInplaceOrView",
    "Negative",
    "Conjugate",
    "ZeroTensor",
)
_caller = threading.local()


def with_callers_state(dispatch: Callable[..., Any]) -> Callable[..., Any]:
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
    keys = (
        key for name, key in _C.DispatchKey.__members__.items() if name.startswith(_KEY_PREFIXES)
    )
    return functools.reduce(operator.or_, map(_C.DispatchKeySet, keys))
