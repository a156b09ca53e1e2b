"""Random arguments that the sparse operators share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._kv_cache import CHANNELS, random_fp8_cache

# Twice the usual scale. With a flat softmax, wrong weights would barely move the output.
_SOFTMAX_SCALE = 2 / math.sqrt(CHANNELS)


def prefill_inputs(
    *, tokens: int, heads: int, topk: int, sink: bool = False, lengths: Sequence[int] | None = None
) -> dict[str, Any]:
    keys = topk + 75
    indices = _indices((tokens, 1, topk), keys)
    # Only prefill accepts indices beyond the last key.
    indices[..., 3::29] = keys
    indices[..., 5::31] = 2**31 - 1
    return {
        **_query((tokens,), heads, sink),
        "kv": torch.randn(keys, 1, CHANNELS).bfloat16(),
        "indices": indices,
        "topk_length": _lengths(lengths),
    }


def decode_inputs(
    *,
    tokens: tuple[int, ...],
    heads: int,
    topk: int,
    sink: bool = False,
    lengths: Sequence[int] | None = None,
    extra_cache: Callable[[int, int], Tensor] | None = None,
    extra_topk: int = 0,
    extra_lengths: Sequence[int] | None = None,
) -> dict[str, Any]:
    """`tokens` is the shape that comes before the heads of `q`."""
    kv, indices = _paged(random_fp8_cache, 64, (*tokens, topk))
    extra_kv, extra_indices = (
        _paged(extra_cache, 61, (*tokens, extra_topk)) if extra_cache else (None, None)
    )
    return {
        **_query(tokens, heads, sink),
        "kv": kv,
        "indices": indices,
        "topk_length": _lengths(lengths),
        "extra_kv": extra_kv,
        "extra_indices": extra_indices,
        "extra_topk_length": _lengths(extra_lengths),
    }


def _query(tokens: tuple[int, ...], heads: int, sink: bool) -> dict[str, Any]:
    return {
        "q": torch.randn(*tokens, heads, CHANNELS).bfloat16(),
        "sm_scale": _SOFTMAX_SCALE,
        "d_v": CHANNELS,
        "attn_sink": _sink(heads) if sink else None,
    }


def _sink(heads: int) -> Tensor:
    sink = torch.randn(heads) * 2 + 6  # near the lse, where it changes the output most
    sink[1], sink[-2] = math.inf, -math.inf
    return sink


def _paged(
    make_cache: Callable[[int, int], Tensor], page_size: int, shape: tuple[int, ...]
) -> tuple[Tensor, Tensor]:
    pages = shape[-1] // page_size + 3
    return make_cache(pages, page_size), _indices(shape, pages * page_size)


def _indices(shape: tuple[int, ...], keys: int) -> Tensor:
    """Distinct keys for each token, with a tenth of them replaced by -1."""
    indices = torch.rand(*shape[:-1], keys).argsort()[..., : shape[-1]].int()
    return indices.masked_fill(torch.rand(shape) < 0.1, -1)


def _lengths(lengths: Sequence[int] | None) -> Tensor | None:
    return None if lengths is None else torch.tensor(lengths, dtype=torch.int32)
