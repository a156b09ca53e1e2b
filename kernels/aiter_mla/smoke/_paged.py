"""A ragged batch over a cache with one key on each page, and causal attention on it."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

KEY_WIDTH, VALUE_WIDTH = 576, 512


def _starts(lengths: Sequence[int]) -> Tensor:
    return torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32)


def paged_inputs(
    queries: Sequence[int], keys: Sequence[int], heads: int, dtype: torch.dtype = torch.bfloat16
) -> dict[str, Any]:
    scales = {} if dtype == torch.bfloat16 else {"q_scale": 0.5, "kv_scale": 2.0}
    q = torch.randn(sum(queries), heads, KEY_WIDTH) / scales.get("q_scale", 1)
    cache = torch.randn(sum(keys) + 7, 1, 1, KEY_WIDTH) / scales.get("kv_scale", 1)
    return {
        "q": q.to(dtype),
        "kv_buffer": cache.to(dtype),
        "qo_indptr": _starts(queries),
        "kv_indptr": _starts(keys),
        "kv_indices": torch.randperm(len(cache))[: sum(keys)].int(),
        "kv_last_page_lens": torch.ones(len(keys), dtype=torch.int32),
        "max_seqlen_q": max(queries),
        **{name: torch.tensor([value]) for name, value in scales.items()},
    }


def attention(
    q: Tensor,
    kv_buffer: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    q_scale: Tensor | float = 1.0,
    kv_scale: Tensor | float = 1.0,
    **_: object,
) -> Tensor:
    cache, outputs = kv_buffer.float().view(-1, KEY_WIDTH) * kv_scale, []
    pages = kv_indices.long().split_with_sizes(kv_indptr.diff().tolist())
    for rows, own in zip(q.float().split_with_sizes(qo_indptr.diff().tolist()), pages, strict=True):
        keys = cache[own]
        scores = (rows * q_scale) @ keys.T * KEY_WIDTH**-0.5
        visible = torch.ones(len(rows), len(keys), dtype=torch.bool).tril(len(keys) - len(rows))
        weights = scores.masked_fill(~visible[:, None], -torch.inf).softmax(-1)
        outputs.append(weights @ keys[:, :VALUE_WIDTH])
    return torch.cat(outputs)
