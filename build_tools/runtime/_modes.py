"""Makes the ATen calls inside a function behave the same with and without a dispatch mode.

torch runs a mode's handler with autocast, autograd and lazy views switched off, because it has
already applied them to the operator. It has not applied them to the calls inside our function. So
when the handler forwards the call, they are set back to the state of the original caller.
"""

import functools
import operator
import threading
from collections.abc import Callable
from typing import Any

import torch

from ._hooks import is_tracing, never_compiled

_C: Any = torch._C
_RESTORED = ("Autocast", "AutogradFunc", "ADInplaceOrView", "Negative", "Conjugate", "ZeroTensor")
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
    keys = (key for name, key in _C.DispatchKey.__members__.items() if name.startswith(_RESTORED))
    return functools.reduce(operator.or_, map(_C.DispatchKeySet, keys))
