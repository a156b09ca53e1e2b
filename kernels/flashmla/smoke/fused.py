"""Query norm, RoPE, sparse attention, inverse RoPE and a cast to fp8, in one kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from build_tools.cases import Case

from ._attention import LOGIT_TOLERANCE, Attention, Selection, attend, select, select_cached
from ._kv_cache import random_fp4_cache
from ._layouts import HEADS_PER_GROUP, OUTPUT_CHUNK, QUERY_CHUNK, interleave_heads, separate_heads
from ._sparse_inputs import decode_inputs, prefill_inputs

_ROPE_CHANNELS = 64
_POSITIONS = 97
_FP8_TOLERANCE = 4e-2  # rounding to e4m3 costs 2.7e-2
# Sometimes the kernel and the reference round a rotated channel to neighbouring values.
_ROTATED_LOGIT_TOLERANCE = 2 * LOGIT_TOLERANCE
_WAIVED = {"unaligned": "the kernel loads q 32 bytes at a time; no address is checked"}


def prefill_reference(
    kv: Tensor, indices: Tensor, topk_length: Tensor | None, **arguments: Any
) -> tuple[Tensor, ...]:
    return tuple(_fused(select(kv[:, 0], indices[:, 0], topk_length), **arguments))


def decode_reference(**arguments: Any) -> tuple[Tensor, Tensor]:
    out, _, lse = _fused(select_cached(**arguments), **arguments)
    return out, lse


def dequantize(values: Tensor, scale_words: Tensor) -> Tensor:
    """Each word packs the float32 exponents of four chunks, lowest byte first."""
    shifts = torch.arange(0, 32, 8, dtype=torch.int32, device=values.device)
    exponents = scale_words.unsqueeze(-1).bitwise_right_shift(shifts).flatten(-2) & 0xFF
    scales = exponents.bitwise_left_shift(23).view(torch.float32)
    return (values.float().view(*scales.shape, OUTPUT_CHUNK) * scales.unsqueeze(-1)).flatten(-2)


def _fused(
    selection: Selection,
    q: Tensor,
    sm_scale: float,
    attn_sink: Tensor | None,
    enable_q_norm: bool,
    rms_norm_eps: float,
    token_positions: Tensor,
    cos_sin_cache: Tensor,
    n_wv_group: int,
    **_: object,
) -> Attention:
    tokens, heads, _channels = q.shape
    q = separate_heads(q.flatten(1), heads, QUERY_CHUNK).view(q.shape).double()
    cos, sin = cos_sin_cache[token_positions].unsqueeze(1).double().chunk(2, -1)
    # The kernel rounds the rotated query, and only then divides by the norm of the original.
    rotated = _rotate(q, cos, sin).bfloat16().double()
    if enable_q_norm:
        rotated *= (q.square().mean(-1, keepdim=True) + rms_norm_eps).rsqrt()
    out, max_logits, lse = attend(rotated, selection, sm_scale, attn_sink)
    groups = _rotate(out, cos, -sin).view(tokens, n_wv_group, -1)
    return Attention(interleave_heads(groups, HEADS_PER_GROUP, OUTPUT_CHUNK), max_logits, lse)


def _rotate(channels: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotates each adjacent pair among the last 64 channels."""
    plain, pairs = channels.tensor_split([-_ROPE_CHANNELS], -1)
    even, odd = pairs[..., 0::2], pairs[..., 1::2]
    turned = torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1)
    return torch.cat([plain, turned.flatten(-2)], -1)


def _prefill(**arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    from flash_mla import cuda

    values, scale_words, max_logits, lse = cuda.fused_norm_rope_attn_rope_cast_fwd(**arguments)
    return dequantize(values, scale_words), max_logits, lse


def _decode(**arguments: Any) -> tuple[Tensor, Tensor]:
    from flash_mla import cuda

    values, scale_words, lse = cuda.fused_norm_rope_attn_rope_cast_decode(**arguments)
    return dequantize(values, scale_words), lse


def _inputs(
    attention_inputs: Callable[..., dict[str, Any]], norm: bool, **sizes: Any
) -> dict[str, Any]:
    arguments = attention_inputs(**sizes)
    tokens, heads, _ = arguments["q"].shape
    if norm:
        arguments["q"] *= 0.25  # or the norm would be 1 and change nothing
    angles = torch.rand(_POSITIONS, _ROPE_CHANNELS // 2) * 2 * torch.pi
    return {
        **arguments,
        "enable_q_norm": norm,
        "rms_norm_eps": 1e-3,
        "token_positions": torch.randperm(_POSITIONS)[:tokens].int(),
        "is_rope_neox_style": False,
        "rope_dim": _ROPE_CHANNELS,
        "cos_sin_cache": torch.cat([angles.cos(), angles.sin()], -1),
        "n_wv_group": heads // HEADS_PER_GROUP,
        "num_per_channels": OUTPUT_CHUNK,
        "use_tma_aligned_col_major_sf": True,
        "round_sf": True,
        "use_packed_ue8m0": True,
    }


def _prefill_case(name: str, **sizes: Any) -> Case:
    return Case(
        name=name,
        operators="fused_norm_rope_attn_rope_cast_fwd",
        inputs=partial(_inputs, prefill_inputs, **sizes),
        reference=prefill_reference,
        tolerance=(_FP8_TOLERANCE, _ROTATED_LOGIT_TOLERANCE, _ROTATED_LOGIT_TOLERANCE),
        call=_prefill,
        capabilities="10.*",
        waive=_WAIVED,
    )


def _decode_case(name: str, **sizes: Any) -> Case:
    return Case(
        name=name,
        operators="fused_norm_rope_attn_rope_cast_decode",
        inputs=partial(_inputs, decode_inputs, **sizes),
        reference=decode_reference,
        tolerance=(_FP8_TOLERANCE, _ROTATED_LOGIT_TOLERANCE),
        call=_decode,
        capabilities="10.*",
        waive=_WAIVED,
    )


# No token count is a multiple of 4, so the scales always have padding.
CASES = [
    _prefill_case("fused-prefill-h64", norm=False, tokens=7, heads=64, topk=152),
    _prefill_case(
        "fused-prefill-h128-norm-sink-lengths",
        norm=True,
        tokens=5,
        heads=128,
        topk=240,
        sink=True,
        lengths=[240, 0, 37, 96, 193],
    ),
    _decode_case("fused-decode-h64-norm", norm=True, tokens=(6,), heads=64, topk=152),
    # 128 heads take 96 keys at a time, so the second block has keys of both formats.
    _decode_case(
        "fused-decode-h128-fp4-sink-lengths",
        norm=False,
        tokens=(5,),
        heads=128,
        topk=128,
        sink=True,
        lengths=[128, 0, 0, 70, 128],
        extra_cache=random_fp4_cache,
        extra_topk=256,
        extra_lengths=[256, 0, 100, 193, 0],
    ),
]
