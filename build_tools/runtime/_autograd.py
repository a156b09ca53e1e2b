"""Keeps the gradients of the ATen calls inside a function that goes through the dispatcher.

With pybind, autograd records those calls. As an operator, the function hides them from dispatch
modes, torch.func transforms and traces. So a call that needs gradients runs a composite variant of
the operator, whose inner calls autograd records. A trace cannot look inside the function, so it
gets a variant that checks at run time that autograd had nothing to record.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves, tree_map_only

from . import _fakes
from ._hooks import is_tracing, never_compiled
from ._operators import define_variant, pass_through, permanent_definitions, signature_of
from ._record import Operator

_C: Any = torch._C
_FLAGS = "kw_requires_grad"
_definition_lock = threading.Lock()


class AutogradKernel:
    def __init__(
        self,
        operator: Any,
        described: Operator,
        has_user_kernel: Callable[[], bool],
        register_composite: Callable[[str], None],
    ) -> None:
        self._operator, self._described = operator, described
        self._definitions = permanent_definitions(operator.namespace)
        self._has_user_kernel = has_user_kernel
        self._register_composite = register_composite

    @never_compiled
    def __call__(self, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        backward = torch.is_grad_enabled() and _C._any_requires_grad(*args, **kwargs)
        forward = forward_ad._current_level >= 0 and any(map(_has_tangent, _tensors(args, kwargs)))
        if not (backward or forward) or self._has_user_kernel():
            return self._operator.redispatch(keys & _C._after_autograd_keyset, *args, **kwargs)
        tensors = _tensors(args, kwargs)
        is_traced = is_tracing() or any(tensor.is_meta or is_fake(tensor) for tensor in tensors)
        with _definition_lock:
            variant = self._gradient_check if is_traced else self._composite
        if not is_traced:
            return variant(*args, **kwargs)
        flags = [tensor.requires_grad or _has_tangent(tensor) for tensor in tensors]
        return variant(*args, **kwargs, **{_FLAGS: flags})

    @functools.cached_property
    def _composite(self) -> Any:
        signature = signature_of(self._operator)
        variant = define_variant(self._definitions, self._operator, "composite", signature)
        self._register_composite(variant.name())
        return variant

    @functools.cached_property
    def _gradient_check(self) -> Any:
        arguments, _, results = signature_of(self._operator).rpartition(") -> ")
        star = "" if any(a.kwarg_only for a in self._operator._schema.arguments) else "*, "
        signature = f"{arguments}, {star}bool[] {_FLAGS}) -> {results}"
        definitions = self._definitions
        variant = define_variant(definitions, self._operator, "without_gradient", signature)
        definitions.impl(variant, self._run_gradient_check, "CompositeExplicitAutograd")
        pass_through(definitions, variant, "Autograd")
        own_fake = _fakes.recipe_fake(self._operator, self._described)
        fake = functools.partial(_call_without_flags, own_fake or self._operator)
        _fakes.register(definitions, variant, fake, knows_aliases=own_fake is not None)
        return variant

    def _run_gradient_check(self, *args: Any, **kwargs: Any) -> Any:
        flags = iter(kwargs.pop(_FLAGS))
        with (
            torch.enable_grad(),
            _C._SetExcludeDispatchKeyGuard(_C.DispatchKey.AutogradFunctionality, False),
            _C._SetExcludeDispatchKeyGuard(_C.DispatchKey.ADInplaceOrView, False),
        ):
            args, kwargs = tree_map_only(
                Tensor, lambda t: _requiring_grad(t) if next(flags) else t.data, (args, kwargs)
            )
            histories = [(tensor, tensor.grad_fn) for tensor in _tensors(args, kwargs)]
            results = self._operator(*args, **kwargs)
        was_written = any(tensor.grad_fn is not before for tensor, before in histories)
        if was_written or any(tensor.requires_grad for tensor in _tensors(results)):
            raise RuntimeError(
                f"{self._described['name']}() makes ATen calls that autograd would record, and "
                "traced code would lose their gradient. Call it under torch.no_grad(), inside "
                "torch.compiler.disable, or register its gradient with "
                f"torch.library.register_autograd({self._operator.name()!r}, ...)."
            )
        return results


class _StartHistory(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor, _: Tensor) -> Tensor:
        context.mark_dirty(tensor)
        return tensor


def _requiring_grad(tensor: Tensor) -> Tensor:
    """An alias that requires grad. It is not a leaf, so the function may write it in place."""
    anchor = torch.zeros((), requires_grad=True)
    marked: Tensor = _StartHistory.apply(tensor.data, anchor)  # type: ignore[no-untyped-call]
    return marked


def _call_without_flags(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    kwargs.pop(_FLAGS, None)
    return function(*args, **kwargs)


def _tensors(*values: Any) -> list[Tensor]:
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def _has_tangent(tensor: Tensor) -> bool:
    return forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]
