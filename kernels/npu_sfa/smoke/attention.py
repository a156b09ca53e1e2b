"""Both layouts that engines use. The tolerances are estimates: no case has run on an NPU."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from build_tools.cases import Case

from ._reference import sparse_attention

_WIDTH, _ROPE_WIDTH, _PAGE = 512, 64, 128


def _selections(queries: Sequence[int], keys: Sequence[int], block: int, count: int) -> Tensor:
    """For each query token, some of the blocks that it can see, and then -1."""
    rows = []
    for tokens, length in zip(queries, keys, strict=True):
        for visible in range(length - tokens + 1, length + 1):
            chosen = torch.randperm(-(-visible // block))[:count]
            rows.append(torch.cat([chosen, chosen.new_full((count - len(chosen),), -1)]))
    return torch.stack(rows).int().unsqueeze(1)


def _tensors(queries: Sequence[int], keys: Sequence[int], dtype: torch.dtype) -> dict[str, Any]:
    key = torch.randn(*keys, 1, _WIDTH).to(dtype)
    return {
        "query": torch.randn(*queries, _WIDTH).to(dtype),
        "key": key,
        "value": key,  # as in MLA
        "scale_value": (_WIDTH + _ROPE_WIDTH) ** -0.5,
        "query_rope": torch.randn(*queries, _ROPE_WIDTH).to(dtype),
        "key_rope": torch.randn(*keys, 1, _ROPE_WIDTH).to(dtype),
    }


def bsnd_inputs(block: int, count: int, dtype: torch.dtype) -> dict[str, Any]:
    tokens, keys = 3, [640, 333]
    return _tensors((2, tokens, 16), (2, 640), dtype) | {
        "sparse_indices": _selections([tokens] * 2, keys, block, count).view(2, tokens, 1, count),
        "sparse_block_size": block,
        "actual_seq_lengths_kv": torch.tensor(keys, dtype=torch.int32),
    }


def paged_inputs(count: int) -> dict[str, Any]:
    queries, keys, pages = [1, 4, 2], [900, 130, 300], 8
    return _tensors((sum(queries), 128), (3 * pages, _PAGE), torch.bfloat16) | {
        "sparse_indices": _selections(queries, keys, 1, count),
        "sparse_block_size": 1,
        "block_table": torch.randperm(3 * pages).int().view(3, pages),
        "actual_seq_lengths_query": torch.tensor([*itertools.accumulate(queries)]).int(),
        "actual_seq_lengths_kv": torch.tensor(keys, dtype=torch.int32),
        "layout_query": "TND",
        "layout_kv": "PA_BSND",
    }


def _with_own_value(given: dict[str, Any]) -> dict[str, Any]:
    return given | {"value": torch.randn_like(given["key"])}


_INPUTS = {
    "bsnd_single_keys": lambda: bsnd_inputs(1, 256, torch.bfloat16),
    "bsnd_blocks_of_16_float16": lambda: _with_own_value(bsnd_inputs(16, 32, torch.float16)),
    "tnd_over_paged_cache": lambda: paged_inputs(256),
}
CASES = [
    Case(
        name=name,
        operators="sparse_flash_attention",
        inputs=inputs,
        reference=sparse_attention,
        tolerance=0.02,
    )
    for name, inputs in _INPUTS.items()
]
