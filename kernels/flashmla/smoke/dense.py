"""Dense attention over packed sequences, `[tokens, heads, channels]`, forward and backward."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from build_tools.cases import Case

from ._attention import LOGIT_TOLERANCE, OUTPUT_TOLERANCE

_VALUE_CHANNELS = 128
_CAUSAL = 1
# As for the output, but the logits' gradient is rounded to bfloat16 as well.
_GRADIENT_TOLERANCE = 8e-3
_WAIVED = {"unaligned": "the kernels' TMA loads need 16-byte boundaries; no address is checked"}


def forward_reference(q: Tensor, k: Tensor, v: Tensor, **layout: Any) -> tuple[Tensor, Tensor]:
    q, k, v = (_by_head(x).repeat_interleave(q.shape[1] // x.shape[1], 0) for x in (q, k, v))
    outs, lses = [], []
    for _, keys, logits in _sequences(q, k, **layout):
        outs.append(logits.softmax(-1) @ v[:, keys])
        lses.append(logits.logsumexp(-1))
    return _by_token(outs), _by_token(lses)


def backward_reference(
    d_o: Tensor, q: Tensor, k: Tensor, v: Tensor, o: Tensor, lse: Tensor, **layout: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """Like the kernel, it takes `o` and `lse` as given, so their rounding is not an error."""
    d_o, q, k, v, o, lse = map(_by_head, (d_o, q, k, v, o, lse))
    dq, dk, dv = [], [], []
    for queries, keys, logits in _sequences(q, k, **layout):
        weights = (logits - lse[:, queries, None]).exp()
        d_weights = d_o[:, queries] @ v[:, keys].mT
        mean = (d_o[:, queries] * o[:, queries]).sum(-1, keepdim=True)
        d_products = weights * (d_weights - mean) * layout["softmax_scale"]
        dq.append(d_products @ k[:, keys])
        dk.append(d_products.mT @ q[:, queries])
        dv.append(weights.mT @ d_o[:, queries])
    return _by_token(dq), _by_token(dk), _by_token(dv)


def _sequences(
    q: Tensor,
    k: Tensor,
    cumulative_seqlen_q: Tensor,
    cumulative_seqlen_kv: Tensor,
    mask_mode_code: int,
    softmax_scale: float,
    **_: object,
) -> Iterator[tuple[slice, slice, Tensor]]:
    """Each sequence's queries, keys and logits. A causal mask aligns the last query and key."""
    for queries, keys in zip(
        _spans(cumulative_seqlen_q), _spans(cumulative_seqlen_kv), strict=True
    ):
        logits = q[:, queries] @ k[:, keys].mT * softmax_scale
        if mask_mode_code == _CAUSAL:
            rows, columns = logits.shape[1:]
            future = torch.arange(columns) > torch.arange(columns - rows, columns).unsqueeze(1)
            logits.masked_fill_(future, -math.inf)
        yield queries, keys, logits


def _spans(bounds: Tensor) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]


def _by_head(tensor: Tensor) -> Tensor:
    return tensor.transpose(0, 1).double()


def _by_token(sequences: list[Tensor]) -> Tensor:
    return torch.cat(sequences, 1).transpose(0, 1)


def _forward(q: Tensor, **arguments: Any) -> tuple[Tensor, Tensor]:
    from flash_mla import cuda

    tokens, heads, _ = q.shape
    # Results start as NaN, which exposes any element that the kernel skips.
    o = q.new_full((tokens, heads, _VALUE_CHANNELS), math.nan)
    lse = q.new_full((heads, tokens), math.nan, dtype=torch.float32).T
    unused = q.new_empty(16, dtype=torch.uint8)
    cuda.dense_prefill_fwd(workspace_buffer=unused, q=q, o=o, lse=lse, **arguments)
    return o, lse


def _backward(q: Tensor, k: Tensor, v: Tensor, **arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    from flash_mla import cuda

    _, heads, channels = q.shape
    batch = arguments["cumulative_seqlen_q"].shape[0] - 1
    rows = batch * heads * ((arguments["max_seqlen_q"] + 7) // 8 * 8)
    # Each row has dq and two statistics, in float32. The operator does not check the size.
    workspace = q.new_empty(rows * (channels + 2) * 4, dtype=torch.uint8)
    dq, dk, dv = (torch.full_like(x, math.nan) for x in (q, k, v))
    cuda.dense_prefill_bwd(
        workspace_buffer=workspace, q=q, k=k, v=v, dq=dq, dk=dk, dv=dv, **arguments
    )
    return dq, dk, dv


def _forward_inputs(
    *,
    queries: Sequence[int],
    keys: Sequence[int],
    heads: int,
    channels: int,
    kv_heads: int | None = None,
    causal: bool = False,
) -> dict[str, Any]:
    return {
        "q": torch.randn(sum(queries), heads, channels).bfloat16(),
        "k": torch.randn(sum(keys), kv_heads or heads, channels).bfloat16(),
        "v": torch.randn(sum(keys), kv_heads or heads, _VALUE_CHANNELS).bfloat16(),
        "cumulative_seqlen_q": torch.tensor([0, *accumulate(queries)], dtype=torch.int32),
        "cumulative_seqlen_kv": torch.tensor([0, *accumulate(keys)], dtype=torch.int32),
        "mask_mode_code": _CAUSAL if causal else 0,
        "softmax_scale": 1.5 / math.sqrt(channels),  # not the kernel's default
        "max_seqlen_q": max(queries),
        "max_seqlen_kv": max(keys),
        "is_varlen": len(set(queries)) > 1 or len(set(keys)) > 1,
    }


def _backward_inputs(**sizes: Any) -> dict[str, Any]:
    arguments = _forward_inputs(**sizes)
    o, lse = forward_reference(**arguments)
    return {
        **arguments,
        "d_o": torch.randn(o.shape).bfloat16(),
        "o": o.bfloat16().contiguous(),
        "lse": lse.float().T.contiguous().T,
    }


def _forward_case(name: str, **sizes: Any) -> Case:
    return Case(
        name=name,
        operators="dense_prefill_fwd",
        inputs=partial(_forward_inputs, **sizes),
        reference=forward_reference,
        tolerance=(OUTPUT_TOLERANCE, LOGIT_TOLERANCE),
        call=_forward,
        feature="dense",
        capabilities="10.*",
        waive=_WAIVED,
    )


def _backward_case(name: str, **sizes: Any) -> Case:
    return Case(
        name=name,
        operators="dense_prefill_bwd",
        inputs=partial(_backward_inputs, **sizes),
        reference=backward_reference,
        tolerance=_GRADIENT_TOLERANCE,
        call=_backward,
        feature="dense",
        capabilities="10.*",
        waive=_WAIVED,
    )


CASES = [
    _forward_case("dense-forward-d128", queries=[256, 256], keys=[384, 384], heads=2, channels=128),
    # A causal mask with a multiple of 8 heads has a scheduler of its own.
    _forward_case(
        "dense-forward-d128-causal-varlen-gqa",
        queries=[270, 45],
        keys=[300, 131],
        heads=8,
        kv_heads=2,
        channels=128,
        causal=True,
    ),
    _forward_case(
        "dense-forward-d192-causal-varlen",
        queries=[77, 300],
        keys=[77, 421],
        heads=3,
        channels=192,
        causal=True,
    ),
    # Blocks of 128 keys add to dq in any order. With at most two, the sum is deterministic.
    _backward_case(
        "dense-backward-d128", queries=[256, 256], keys=[256, 256], heads=2, channels=128
    ),
    _backward_case(
        "dense-backward-d192-causal-varlen",
        queries=[77, 203],
        keys=[140, 250],
        heads=3,
        channels=192,
        causal=True,
    ),
]
