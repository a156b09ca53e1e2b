"""Dense FP8 decode with sgl-flash-mla's calling convention."""

from dataclasses import dataclass

from torch import Tensor

from hopper_fp8 import _C


@dataclass
class FlashMLASchedMeta:
    """Holds the metadata of one decoding step. An empty one is filled by its first use."""

    tile_scheduler_metadata: Tensor | None = None
    num_splits: Tensor | None = None


def get_mla_decoding_metadata(
    seqlens_k: Tensor,
    num_q_tokens_per_head_k: int,
    h_k: int,
    h_q: int | None = None,
    is_fp8_kvcache: bool = True,
    topk: int | None = None,
    use_legacy: bool = True,
) -> tuple[Tensor, Tensor]:
    """`tile_scheduler_metadata` and `num_splits` for these lengths, as tensors."""
    _require_dense_fp8(is_fp8_kvcache, topk=topk)
    tiles, num_splits = _C.get_mla_decoding_metadata_dense_fp8(
        seqlens_k, num_q_tokens_per_head_k, h_k
    )
    return tiles, num_splits


def get_mla_metadata(
    cache_seqlens: Tensor | None = None,
    num_q_tokens_per_head_k: int = 8,
    num_heads_k: int = 1,
    num_heads_q: int | None = None,
    is_fp8_kvcache: bool = True,
    topk: int | None = None,
) -> tuple[FlashMLASchedMeta, None]:
    """The two metadata arguments of `flash_mla_with_kvcache`, computed now if lengths are given."""
    if cache_seqlens is None:
        return FlashMLASchedMeta(), None
    tensors = get_mla_decoding_metadata(
        cache_seqlens, num_q_tokens_per_head_k, num_heads_k, num_heads_q, is_fp8_kvcache, topk
    )
    return FlashMLASchedMeta(*tensors), None


def flash_mla_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor,
    cache_seqlens: Tensor,
    head_dim_v: int,
    tile_scheduler_metadata: FlashMLASchedMeta | Tensor,
    num_splits: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    is_fp8_kvcache: bool | None = None,
    indices: Tensor | None = None,
    *,
    use_legacy: bool = True,
    descale_q: Tensor | None = None,
    descale_k: Tensor | None = None,
    **sparse_options: object,
) -> tuple[Tensor, Tensor]:
    """Attend from each sequence's last query tokens to its cached keys.

    Args:
        q: (batch, tokens, heads, 576), float8_e4m3fn, with a multiple of 8 heads.
        k_cache: (pages, 64, 1, 576), float8_e4m3fn. A value is its key's first 512 numbers.
        block_table: (batch, pages of the longest sequence), int32.
        cache_seqlens: (batch,), int32, including the query tokens.
        head_dim_v: 512.
        tile_scheduler_metadata, num_splits: from `get_mla_metadata` or
            `get_mla_decoding_metadata`.
        softmax_scale: 576 ** -0.5 by default.
        causal: whether to mask the keys that come after each query token.
        use_legacy: ignored, since there is one kernel.
        descale_q, descale_k: one float32 each, by which q and k_cache are multiplied.

    Returns:
        The output, (batch, tokens, heads, 512) in bfloat16, and the log-sum-exp (natural log),
        (batch, heads, tokens) in float32. A token that attends to no key gets 0 and +inf.
    """
    _require_dense_fp8(is_fp8_kvcache, indices=indices, **sparse_options)
    if isinstance(tile_scheduler_metadata, Tensor):
        if num_splits is None:
            raise ValueError("num_splits must be given if tile_scheduler_metadata is a tensor")
        tiles = tile_scheduler_metadata
    else:
        tiles, num_splits = _filled(tile_scheduler_metadata, cache_seqlens)
    out, lse = _C.fwd_kvcache_mla_fp8(
        q,
        k_cache,
        head_dim_v,
        cache_seqlens,
        block_table,
        576**-0.5 if softmax_scale is None else softmax_scale,
        causal,
        tiles,
        num_splits,
        descale_q,
        descale_k,
    )
    return out, lse


def _filled(meta: FlashMLASchedMeta, cache_seqlens: Tensor) -> tuple[Tensor, Tensor]:
    if meta.tile_scheduler_metadata is None or meta.num_splits is None:
        # This kernel's metadata does not depend on the number of query rows.
        meta.tile_scheduler_metadata, meta.num_splits = get_mla_decoding_metadata(
            cache_seqlens, 8, 1
        )
    return meta.tile_scheduler_metadata, meta.num_splits


def _require_dense_fp8(is_fp8_kvcache: bool | None, **sparse_options: object) -> None:
    if is_fp8_kvcache is False:
        raise ValueError("is_fp8_kvcache must be true: this wheel has only FP8 decode")
    for name, value in sparse_options.items():
        if value is not None and value is not False:
            raise ValueError(f"{name} is not supported: this wheel has only dense decode")
