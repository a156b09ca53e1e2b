"""Inputs for FP8 MLA decode, and its reference in float32."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

PAGE, KEY_WIDTH, VALUE_WIDTH = 64, 576, 512
_FP8_NAN = 0x7F


def decode_inputs(
    lengths: Sequence[int],
    heads: int,
    tokens: int = 1,
    causal: bool = True,
    table_width: int = 0,
    descales: tuple[float, float] | None = (0.37, 1.9),
) -> dict[str, Any]:
    """Scattered pages. Every byte that the kernel must not use is NaN, and every such page -1."""
    counts = [math.ceil(length / PAGE) for length in lengths]
    descale_q, descale_k = descales or (1.0, 1.0)
    cache = torch.full((sum(counts) + 3, PAGE, KEY_WIDTH), _FP8_NAN, dtype=torch.uint8)
    table = torch.full((len(lengths), max(*counts, table_width)), -1, dtype=torch.int32)
    shuffled = torch.randperm(len(cache))[: sum(counts)].split(counts)
    for row, length, pages in zip(table, lengths, shuffled, strict=True):
        row[: len(pages)] = pages
        slots = (pages[:, None] * PAGE + torch.arange(PAGE)).flatten()[:length]
        keys = _quantized(torch.randn(length, KEY_WIDTH), descale_k)
        cache.view(-1, KEY_WIDTH)[slots] = keys.view(torch.uint8)
    return {
        "q": _quantized(torch.randn(len(lengths), tokens, heads, KEY_WIDTH), descale_q),
        "kcache": cache.view(torch.float8_e4m3fn).unsqueeze(2),
        "block_table": table,
        "seqlens_k": torch.tensor(lengths, dtype=torch.int32),
        "causal": causal,
        "descale_q": torch.tensor([descale_q]) if descales else None,
        "descale_k": torch.tensor([descale_k]) if descales else None,
    }


def _quantized(values: Tensor, descale: float) -> Tensor:
    return (values / descale).to(torch.float8_e4m3fn)


def attention(
    q: Tensor,
    kcache: Tensor,
    block_table: Tensor,
    seqlens_k: Tensor,
    causal: bool,
    descale_q: Tensor | None,
    descale_k: Tensor | None,
) -> tuple[list[Tensor], Tensor]:
    """The output of each sequence, and the log-sum-exp of all."""
    outputs, sums = [], []
    for queries, pages, length in zip(q, block_table, seqlens_k.tolist(), strict=True):
        stored = kcache.view(torch.uint8)[pages[: math.ceil(length / PAGE)]].view(kcache.dtype)
        keys = _dequantized(stored.flatten(0, 2)[:length], descale_k)
        scores = _dequantized(queries, descale_q) @ keys.T * KEY_WIDTH**-0.5
        if causal:
            last_seen = torch.arange(length - len(queries), length, device=q.device)
            hidden = torch.arange(length, device=q.device) > last_seen[:, None, None]
            scores = scores.masked_fill(hidden, -math.inf)
        lse = scores.logsumexp(-1)
        lse = lse.masked_fill(lse == -math.inf, math.inf)
        outputs.append((scores - lse[..., None]).exp() @ keys[:, :VALUE_WIDTH])
        sums.append(lse.T)
    return outputs, torch.stack(sums)


def _dequantized(values: Tensor, descale: Tensor | None) -> Tensor:
    return values.float() if descale is None else values.float() * descale
