"""Sparse flash attention in plain torch. It is only a reference, never a fallback."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

_CAUSAL = 3


def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_indices: Tensor,
    scale_value: float,
    sparse_block_size: int,
    *,
    query_rope: Tensor,
    key_rope: Tensor,
    block_table: Tensor | None = None,
    actual_seq_lengths_query: Tensor | None = None,
    actual_seq_lengths_kv: Tensor | None = None,
    layout_query: str = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = _CAUSAL,
) -> Tensor:
    """A row of `sparse_indices` lists blocks of its own sequence's keys, and ends at a -1."""
    queries = torch.cat([query, query_rope], -1).float().flatten(0, -3)
    keys = torch.cat([key, key_rope], -1).float().flatten(0, -2)
    values, blocks = value.float().flatten(0, -2), sparse_indices.flatten(0, -2)
    output = torch.zeros(*queries.shape[:2], value.shape[-1])
    query_rows = _rows(query, layout_query, actual_seq_lengths_query, None)
    key_rows = _rows(key, layout_kv, actual_seq_lengths_kv, block_table)
    for tokens, slots in zip(query_rows, key_rows, strict=True):
        for position, token in enumerate(tokens.tolist()):
            hidden = len(tokens) - 1 - position if sparse_mode == _CAUSAL else 0
            chosen = itertools.takewhile(lambda block: block >= 0, blocks[token].tolist())
            places = [b * sparse_block_size + n for b in chosen for n in range(sparse_block_size)]
            seen = slots[[place for place in places if place < len(slots) - hidden]]
            output[token] = (queries[token] @ keys[seen].T * scale_value).softmax(-1) @ values[seen]
    return output.view(query.shape)


def _rows(
    tensor: Tensor, layout: str, lengths: Tensor | None, block_table: Tensor | None
) -> Iterator[Tensor]:
    """For each sequence, its tokens' rows in the flattened tensor. TND lengths are running sums."""
    width = tensor.shape[1]
    counts = [width] * len(tensor) if lengths is None else lengths.tolist()
    for index, count in enumerate(counts):
        if layout == "TND":
            yield torch.arange(counts[index - 1] if index else 0, count)
        elif block_table is None:
            yield torch.arange(count) + index * width
        else:
            yield (block_table[index, :, None].long() * width + torch.arange(width)).flatten()[
                :count
            ]
