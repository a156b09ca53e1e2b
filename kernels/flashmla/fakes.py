"""The shapes, dtypes and strides of what FlashMLA's operators return."""

import torch
from torch import Tensor

_MOST_UNSPLIT_KEYS = 640
_SCHEDULE_WORDS = 8
_CHANNELS_PER_SCALE_WORD = 128  # four one-byte scales of 32 channels each
_B200_MULTIPROCESSORS = 148


def sparse_prefill_fwd(q: Tensor, d_v: int, **_: object) -> list[Tensor]:
    return [q.new_empty((*q.shape[:2], d_v)), _per_head(q), _per_head(q)]


def sparse_decode_fwd(
    q: Tensor,
    indices: Tensor,
    tile_scheduler_metadata: Tensor | None,
    num_splits: Tensor | None,
    extra_indices: Tensor | None,
    d_v: int,
    enable_batch_invariant: bool,
    **_: object,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    batch, tokens, heads = q.shape[:3]
    keys = indices.shape[-1] + (0 if extra_indices is None else extra_indices.shape[-1])
    if tile_scheduler_metadata is None and not enable_batch_invariant and keys > _MOST_UNSPLIT_KEYS:
        # With 128 heads, a pair of multiprocessors shares each part.
        parts = _multiprocessors(q.device) // tokens // (1 if heads == 64 else 2)
        shape = (torch.sym_max(parts, 1), _SCHEDULE_WORDS)  # type: ignore[no-untyped-call]
        tile_scheduler_metadata = q.new_empty(shape, dtype=torch.int32)
        num_splits = q.new_empty((batch + 1,), dtype=torch.int32)
    out = q.new_empty((batch, tokens, heads, d_v))
    return out, _per_head(q).transpose(1, 2), tile_scheduler_metadata, num_splits


def fused_norm_rope_attn_rope_cast_fwd(
    q: Tensor, d_v: int, n_wv_group: int, **_: object
) -> list[Tensor]:
    return [*_quantized_output(q, d_v, n_wv_group), _per_head(q), _per_head(q)]


def fused_norm_rope_attn_rope_cast_decode(
    q: Tensor, d_v: int, n_wv_group: int, **_: object
) -> list[Tensor]:
    return [*_quantized_output(q, d_v, n_wv_group), _per_head(q)]


def permute_q_b_proj(q_b_proj: Tensor, scale_factors: Tensor, **_: object) -> list[Tensor]:
    return [torch.empty_like(q_b_proj), _scale_words(q_b_proj, 1, *scale_factors.shape)[0]]


def permute_wv_proj(wv_proj: Tensor, scale_factors: Tensor, **_: object) -> list[Tensor]:
    return [torch.empty_like(wv_proj), _scale_words(wv_proj, *scale_factors.shape)]


def _per_head(q: Tensor) -> Tensor:
    return q.new_empty(q.shape[:-1], dtype=torch.float32)


def _quantized_output(q: Tensor, d_v: int, groups: int) -> tuple[Tensor, Tensor]:
    tokens, heads = q.shape[:2]
    channels = heads // groups * d_v
    values = q.new_empty((tokens, groups, channels), dtype=torch.float8_e4m3fn)
    scales = _scale_words(q, groups, tokens, channels // _CHANNELS_PER_SCALE_WORD)
    return values, scales.transpose(0, 1)


def _scale_words(like: Tensor, groups: int, rows: int, columns: int) -> Tensor:
    """Column-major matrices, with each column padded to a multiple of 16 bytes."""
    padded = (rows + 3) // 4 * 4
    strides = (columns * padded, 1, padded)
    return like.new_empty_strided((groups, rows, columns), strides, dtype=torch.int32)


def _multiprocessors(device: torch.device) -> int:
    """For the meta device, assumes a B200."""
    if device.type != "cuda":
        return _B200_MULTIPROCESSORS
    return int(torch.cuda.get_device_properties(device).multi_processor_count)
