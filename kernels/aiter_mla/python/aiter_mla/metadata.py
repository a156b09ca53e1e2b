"""The work lists of a persistent decode. All layers of a step can share one set."""

from typing import NamedTuple

import torch
from torch import Tensor

from aiter_mla import _C
from aiter_mla.shapes import kernel_heads

_ROWS_PER_TILE = 128


class Metadata(NamedTuple):
    """`pointers` holds the addresses of the next two tensors, so do not copy any of them."""

    pointers: Tensor
    work_info_set: Tensor
    work_indptr: Tensor
    reduce_indptr: Tensor
    reduce_final_map: Tensor
    reduce_partial_map: Tensor


def get_mla_metadata(
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    heads: int,
    max_seqlen_q: int = 1,
    *,
    out: Metadata | None = None,
) -> Metadata:
    """For sequences that all have `max_seqlen_q` query tokens. `out` is refilled in place."""
    metadata = out or _allocate(qo_indptr, heads, max_seqlen_q)
    _C.get_mla_metadata_v1(
        qo_indptr,
        kv_indptr,
        heads,
        1,
        True,
        *metadata,
        max_seqlen_qo=max_seqlen_q,
        uni_seqlen_qo=max_seqlen_q,
    )
    return metadata


def _allocate(qo_indptr: Tensor, heads: int, max_seqlen_q: int) -> Metadata:
    if not qo_indptr.is_cuda:
        raise ValueError(f"qo_indptr must be on a GPU, not on {qo_indptr.device}")
    units = torch.cuda.get_device_properties(qo_indptr.device).multi_processor_count
    seen_heads = kernel_heads(heads, max_seqlen_q, persistent=True)
    sequences = (qo_indptr.numel() - 1) * (heads // max(seen_heads, 1))
    tiles_each = -(-max_seqlen_q * seen_heads // _ROWS_PER_TILE)
    # Each boundary between two compute units can cut one sequence in two.
    pieces = (sequences + units) * tiles_each
    tiles = sequences * tiles_each
    shapes = (
        (pieces, 8),
        (units + 1,),
        (tiles + 1,),
        (tiles, 2),
        (min(pieces, 2 * units * tiles_each),),
    )
    lists = [qo_indptr.new_empty(shape, dtype=torch.int32) for shape in shapes]
    return Metadata(qo_indptr.new_empty(2, dtype=torch.uint64), *lists)
