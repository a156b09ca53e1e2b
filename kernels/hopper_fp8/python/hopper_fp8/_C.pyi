import torch
from torch import Tensor

def get_mla_decoding_metadata_dense_fp8(
    seqlens_k: Tensor, num_heads_per_head_k: int, num_heads_k: int
) -> list[Tensor]: ...
def fwd_kvcache_mla_fp8(
    q: Tensor,
    kcache: Tensor,
    head_size_v: int,
    seqlens_k: Tensor,
    block_table: Tensor,
    softmax_scale: float,
    is_causal: bool,
    tile_scheduler_metadata: Tensor,
    num_splits: Tensor,
    descale_q: Tensor | None = None,
    descale_k: Tensor | None = None,
) -> list[Tensor]: ...
def bmm_fp8(
    A: Tensor, B: Tensor, A_scale: Tensor, B_scale: Tensor, dtype: torch.dtype
) -> Tensor: ...
