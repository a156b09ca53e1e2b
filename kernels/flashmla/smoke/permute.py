"""The weight permutations that go with the fused operators. They only move bytes."""

from typing import Any

import torch
from torch import Tensor

from build_tools.cases import Case

from ._kv_cache import CHANNELS
from ._layouts import HEADS_PER_GROUP, OUTPUT_CHUNK, QUERY_CHUNK, interleave_heads

_WAIVED = {"unaligned": "the kernels copy rows from 16-byte boundaries; no address is checked"}


def query_reference(q_b_proj: Tensor, scale_factors: Tensor, h_q: int, d_q: int) -> list[Tensor]:
    rows = interleave_heads(torch.arange(h_q * d_q), h_q, QUERY_CHUNK)
    return [q_b_proj[rows], scale_factors[rows]]


def output_reference(
    wv_proj: Tensor, scale_factors: Tensor, wv_group_size: int, **_: object
) -> list[Tensor]:
    scales = scale_factors.contiguous().view(torch.uint8)  # one byte for each chunk
    return [
        interleave_heads(wv_proj, wv_group_size, OUTPUT_CHUNK),
        interleave_heads(scales, wv_group_size, 1).view(torch.int32),
    ]


def _weight(*shape: int) -> tuple[Tensor, Tensor]:
    """An fp8 weight, and column-major words that each hold the scales of four 32-channel chunks."""
    *groups, rows, channels = shape
    words = torch.randint(-(2**31), 2**31, (*groups, channels // 128, rows), dtype=torch.int32)
    return torch.randn(shape).to(torch.float8_e4m3fn), words.mT


def _query_inputs() -> dict[str, Any]:
    heads = 8  # any number will do, and a model's 64 would make the weight large
    weight, scales = _weight(heads * CHANNELS, 512)
    return {"q_b_proj": weight, "scale_factors": scales, "h_q": heads, "d_q": CHANNELS}


def _output_inputs() -> dict[str, Any]:
    # 30 rows, so that the permuted scales have padding.
    weight, scales = _weight(3, 30, HEADS_PER_GROUP * CHANNELS)
    return {
        "wv_proj": weight,
        "scale_factors": scales,
        "wv_group_size": HEADS_PER_GROUP,
        "d_o": CHANNELS,
    }


CASES = [
    Case(
        name="permute-q-b-proj",
        operators="permute_q_b_proj",
        inputs=_query_inputs,
        reference=query_reference,
        tolerance=0,
        capabilities="10.*",
        waive=_WAIVED,
    ),
    Case(
        name="permute-wv-proj",
        operators="permute_wv_proj",
        inputs=_output_inputs,
        reference=output_reference,
        tolerance=0,
        capabilities="10.*",
        waive=_WAIVED,
    ),
]
