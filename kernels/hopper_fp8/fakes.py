"""What each operator returns, for torch.compile."""

import torch
from torch import Tensor


def get_mla_decoding_metadata_dense_fp8(seqlens_k: Tensor, **_: object) -> list[Tensor]:
    return [seqlens_k.new_empty((0, 8)), seqlens_k.new_empty(seqlens_k.shape[0] + 1)]


def fwd_kvcache_mla_fp8(q: Tensor, head_size_v: int, **_: object) -> list[Tensor]:
    batch, tokens, heads = q.shape[:3]
    return [
        q.new_empty((batch, tokens, heads, head_size_v), dtype=torch.bfloat16),
        q.new_empty((batch, heads, tokens), dtype=torch.float32),
    ]


def bmm_fp8(A: Tensor, B: Tensor, dtype: torch.dtype, **_: object) -> Tensor:
    return A.new_empty((*A.shape[:2], B.shape[2]), dtype=dtype)
