"""Sparse attention in float64. Each cached token is both a key and a value, for every head."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ._kv_cache import read_cache

# The kernels round the weights and the output to bfloat16: 1.7e-3 each, so 2.4e-3 together.
OUTPUT_TOLERANCE = 6e-3
# Logits are summed in float32, and the exponential and logarithm are approximate.
LOGIT_TOLERANCE = 1e-4


class Selection(NamedTuple):
    """What each query token attends to."""

    keys: Tensor  # [..., topk, channels]
    valid: Tensor  # [..., topk]


class Attention(NamedTuple):
    out: Tensor
    max_logits: Tensor
    lse: Tensor


def select(tokens: Tensor, indices: Tensor, lengths: Tensor | None) -> Selection:
    """`lengths` has one entry for each position along the first dimension of `indices`."""
    valid = (indices >= 0) & (indices < len(tokens))
    if lengths is not None:
        valid &= torch.arange(indices.shape[-1]) < lengths.view(-1, *[1] * (indices.ndim - 1))
    return Selection(tokens[indices.where(valid, 0)].double(), valid)


def select_cached(
    kv: Tensor,
    indices: Tensor,
    topk_length: Tensor | None,
    extra_kv: Tensor | None,
    extra_indices: Tensor | None,
    extra_topk_length: Tensor | None,
    **_: object,
) -> Selection:
    main = select(read_cache(kv), indices, topk_length)
    if extra_kv is None or extra_indices is None:
        return main
    extra = select(read_cache(extra_kv), extra_indices, extra_topk_length)
    keys = torch.cat([main.keys, extra.keys], -2)
    return Selection(keys, torch.cat([main.valid, extra.valid], -1))


def attend(q: Tensor, selection: Selection, scale: float, sink: Tensor | None) -> Attention:
    """`q` is `[..., heads, channels]`. The sink takes a share of the weight, but is not in lse."""
    logits = q.double() @ selection.keys.mT * scale
    logits.masked_fill_(~selection.valid.unsqueeze(-2), -math.inf)
    lse = logits.logsumexp(-1)
    # The kernels report +inf for a token with no keys, which also makes its output zero here.
    lse.masked_fill_(lse.isneginf(), math.inf)
    total = lse if sink is None else torch.logaddexp(lse, sink.double())
    weights = (logits - total.unsqueeze(-1)).exp()
    return Attention(weights @ selection.keys, logits.amax(-1), lse)
