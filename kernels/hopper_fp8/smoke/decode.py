"""FP8 MLA decode. The shapes reach the kernels for 16, 32 and 64 rows, split and unsplit.

The `graph` check captures each case with all lengths 0, so it replays with changed lengths.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from build_tools.cases import Case

from ._decode import PAGE, VALUE_WIDTH, attention, decode_inputs

_METADATA = "get_mla_decoding_metadata_dense_fp8"
_RAGGED = [1500, 64, 65, 2900, 700, 127, 333]
_PAGE_EDGES = [pages * PAGE + more for pages in (1, 2, 3, 40) for more in (-1, 0, 1, 2)]
_ONE_LONG_AMONG_SHORT = [*range(1, 200, 10), 30_000, *range(5, 200, 10)]
_256_SEQUENCES = [n * 37 % 400 for n in range(256)]


def decode(
    q: Tensor,
    kcache: Tensor,
    block_table: Tensor,
    seqlens_k: Tensor,
    outdated: bool = False,
    **options: Any,
) -> tuple[list[Tensor], Tensor]:
    import hopper_fp8

    planned = seqlens_k.flip(0) // 3 if outdated else seqlens_k
    meta, splits = hopper_fp8.get_mla_metadata(planned, q.shape[1] * q.shape[2], 1)
    out, lse = hopper_fp8.flash_mla_with_kvcache(
        q, kcache, block_table, seqlens_k, VALUE_WIDTH, meta, splits, **options
    )
    # Compare each sequence alone: a short one's large values would hide a long one's errors.
    return list(out.unbind()), lse


def _case(
    name: str, lengths: Sequence[int], heads: int, outdated: bool = False, **options: Any
) -> Case:
    return Case(
        name=f"decode_{name}",
        operators=(_METADATA, "fwd_kvcache_mla_fp8"),
        inputs=functools.partial(decode_inputs, lengths, heads, **options),
        reference=attention,
        # The kernel rounds each attention weight to FP8, which is most of the error.
        tolerance=(0.03, 1e-3),
        call=functools.partial(decode, outdated=outdated),
    )


def _pages_before(seqlens_k: Tensor, **_: int) -> list[Tensor]:
    pages = ((seqlens_k + PAGE - 1) // PAGE).clamp(min=1)
    return [seqlens_k.new_empty(0, 8), torch.cat([pages.new_zeros(1), pages.cumsum(0)])]


CASES = [
    _case("8_heads_one_long", [8192], 8),
    _case("8_heads_32_by_4096", [4096] * 32, 8),
    _case("8_heads_ragged", _RAGGED, 8),
    _case("8_heads_unsplit", [64, 7, 50], 8),
    _case("8_heads_many_sequences", [200 + 7 * n for n in range(70)], 8),
    _case("8_heads_causal_4_tokens", _RAGGED, 8, tokens=4),
    _case("8_heads_causal_6_tokens", [4000, 333], 8, tokens=6),
    _case("16_heads_no_descales", _RAGGED, 16, descales=None),
    _case("16_heads_causal_3_tokens", [5000], 16, tokens=3),
    _case("16_heads_unmasked_2_tokens", _RAGGED, 16, tokens=2, causal=False),
    _case("32_heads_padded_table", _RAGGED, 32, table_width=2560),
    _case("64_heads_unsplit", [64, 7, 50], 64),
    _case("64_heads_causal_2_tokens", [3000, 900, 129], 64, tokens=2),
    _case("128_heads_ragged", _RAGGED, 128),
    _case("128_heads_unsplit", [64, 50, 33, 64, 40], 128),
    _case("128_heads_causal_2_tokens", _RAGGED, 128, tokens=2),
    _case("8_heads_rows_without_keys", [0, 900, 1, 0], 8, tokens=2),
    _case("128_heads_rows_without_keys", [0, 900, 1, 0, 300], 128, tokens=2),
    _case("16_heads_page_edges", _PAGE_EDGES, 16),
    _case("32_heads_page_edges_causal_3_tokens", _PAGE_EDGES, 32, tokens=3),
    _case("24_heads_one_long_among_short", _ONE_LONG_AMONG_SHORT, 24),
    _case("128_heads_one_long_among_short", _ONE_LONG_AMONG_SHORT, 128),
    _case("16_heads_256_sequences", _256_SEQUENCES, 16),
    _case("72_heads_256_sequences", _256_SEQUENCES, 72),
    _case("8_heads_causal_150_tokens", [1000, 140], 8, tokens=150),
    _case("128_heads_more_rows_than_multiprocessors", [200, 70], 128, tokens=70),
    _case("16_heads_outdated_metadata", _RAGGED, 16, outdated=True),
    Case(
        name="metadata",
        operators=_METADATA,
        inputs=lambda: {
            "seqlens_k": torch.arange(0, 7000, 70, dtype=torch.int32),
            "num_heads_per_head_k": 16,
            "num_heads_k": 1,
        },
        reference=_pages_before,
        tolerance=0,
    ),
]
