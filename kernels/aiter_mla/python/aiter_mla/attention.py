"""Decode and prefill over a paged cache, with AITER's argument order.

q is (tokens, heads, 576) and kv_buffer (keys, 1, 1, 576), under 4 GiB; see `expand_pages` for
larger pages. The result goes to o, (tokens, heads, 512) in bfloat16, which is also returned.
"""

import torch
from torch import Tensor

from aiter_mla import _C
from aiter_mla.metadata import Metadata
from aiter_mla.shapes import decode_lacks_mask, find_kernel, kernel_heads

_KEY_WIDTH, _VALUE_WIDTH = 576, 512
_DEFAULT_SPLITS = 8
_supported: set[tuple[object, ...]] = set()


def mla_decode_fwd(
    q: Tensor,
    kv_buffer: Tensor,
    o: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    kv_last_page_lens: Tensor,
    max_seqlen_q: int,
    sm_scale: float | None = None,
    *,
    metadata: Metadata | None = None,
    num_kv_splits: int = _DEFAULT_SPLITS,
    q_scale: Tensor | None = None,
    kv_scale: Tensor | None = None,
) -> Tensor:
    """Pass `metadata` to run the persistent kernel, which is faster.

    Without it, a bfloat16 sequence is cut into `num_kv_splits` pieces (at least 2), and torch
    merges their results.
    """
    _require_kernel(q, kv_buffer, o, max_seqlen_q, persistent=metadata is not None, prefill=False)
    batch = (qo_indptr, kv_indptr, kv_indices, kv_last_page_lens)
    options = (max_seqlen_q, _KEY_WIDTH**-0.5 if sm_scale is None else sm_scale)
    if metadata is not None:
        heads = kernel_heads(q.shape[1], max_seqlen_q, persistent=True)
        queries, out = q.view(-1, heads, _KEY_WIDTH), o.view(-1, heads, _VALUE_WIDTH)
        partials = _partials(q, len(metadata.reduce_partial_map) * max_seqlen_q, 1, heads)
        work = (None, metadata.pointers, metadata.work_indptr, metadata.work_info_set)
        _C.mla_decode_stage1_asm_fwd(
            queries, kv_buffer, *batch, *work, *options, *partials, out, q_scale, kv_scale
        )
        _C.mla_reduce_v1(*partials, *metadata[3:], out)
        return o
    if num_kv_splits < 2:  # with one split, the kernels differ in what they write
        raise ValueError(f"num_kv_splits must be at least 2, not {num_kv_splits}")
    if decode_lacks_mask(q.dtype, q.shape[1], max_seqlen_q):
        return mla_prefill_fwd(q, kv_buffer, o, *batch, *options)
    # An FP8 kernel gives NaN for a split in which a query token sees no key.
    splits = num_kv_splits if q.dtype == torch.bfloat16 else 1
    starts = torch.arange(len(qo_indptr), dtype=torch.int32, device=q.device) * splits
    values, lse = _partials(q, len(q), splits, q.shape[1])
    values = values if splits > 1 else o.unsqueeze(1)  # an unsplit FP8 kernel writes the result
    work = (starts, None, None, None)
    _C.mla_decode_stage1_asm_fwd(
        q, kv_buffer, *batch, *work, *options, values, lse, o, q_scale, kv_scale
    )
    if splits > 1:
        keys_per_step = 64 if (q.shape[1], max_seqlen_q) == (16, 1) else 16
        o.copy_(merge_splits(values, lse, qo_indptr, kv_indptr, keys_per_step))
    return o


def mla_prefill_fwd(
    q: Tensor,
    kv_buffer: Tensor,
    o: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    kv_last_page_lens: Tensor,
    max_seqlen_q: int,
    sm_scale: float | None = None,
) -> Tensor:
    """Causal prefill attention in bfloat16."""
    _require_kernel(q, kv_buffer, o, max_seqlen_q, persistent=False, prefill=True)
    lse = q.new_empty((len(q), 1, q.shape[1], 1), dtype=torch.float32)
    batch = (qo_indptr, kv_indptr, kv_indices, kv_last_page_lens)
    scale = _KEY_WIDTH**-0.5 if sm_scale is None else sm_scale
    _C.mla_prefill_asm_fwd(q, kv_buffer, *batch, max_seqlen_q, scale, o.unsqueeze(1), lse)
    return o


def merge_splits(
    values: Tensor, lse: Tensor, qo_indptr: Tensor, kv_indptr: Tensor, keys_per_step: int
) -> Tensor:
    """Merges the splits' results. One in which a token sees no key holds nothing valid for it."""
    tokens = torch.arange(len(values), dtype=qo_indptr.dtype, device=values.device)
    sequences = torch.searchsorted(qo_indptr, tokens, right=True) - 1
    later_tokens = qo_indptr[1:][sequences] - 1 - tokens
    visible = kv_indptr.diff()[sequences] - later_tokens
    first_keys = torch.arange(values.shape[1], device=values.device) * keys_per_step
    written = (first_keys < visible[:, None])[:, :, None, None]
    weights = lse.where(written, -torch.inf).softmax(1)
    return (values * weights).where(written, 0).sum(1)


def _partials(like: Tensor, rows: int, splits: int, heads: int) -> tuple[Tensor, Tensor]:
    values = like.new_empty((rows, splits, heads, _VALUE_WIDTH), dtype=torch.float32)
    return values, values.new_empty((rows, splits, heads, 1))


def _require_kernel(
    q: Tensor, kv_buffer: Tensor, o: Tensor, max_seqlen_q: int, persistent: bool, prefill: bool
) -> None:
    if q.dim() != 3 or q.shape[2] != _KEY_WIDTH or not q.is_contiguous():
        raise ValueError(
            f"q must be contiguous, of shape (tokens, heads, 576), not {tuple(q.shape)}"
        )
    if (
        o.shape != (*q.shape[:2], _VALUE_WIDTH)
        or o.dtype != torch.bfloat16
        or not o.is_contiguous()
    ):
        raise ValueError("o must be contiguous bfloat16, of shape (tokens, heads, 512) like q")
    if not q.is_cuda:
        raise ValueError(f"q must be on a GPU, not on {q.device}")
    _look_up(
        q.device.index, q.dtype, kv_buffer.dtype, int(q.shape[1]), max_seqlen_q, persistent, prefill
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _look_up(
    index: int,
    q_dtype: torch.dtype,
    kv_dtype: torch.dtype,
    heads: int,
    max_seqlen_q: int,
    persistent: bool,
    prefill: bool,
) -> None:
    key = (index, q_dtype, kv_dtype, heads, max_seqlen_q, persistent, prefill)
    if key not in _supported:
        device = torch.cuda.get_device_properties(index)
        arch = getattr(device, "gcnArchName", device.name)
        find_kernel(
            arch, q_dtype, kv_dtype, heads, max_seqlen_q, persistent=persistent, prefill=prefill
        )
        _supported.add(key)
