"""The kernels take one key on each page. This describes a cache with larger pages that way."""

import torch
from torch import Tensor


def expand_pages(
    kv_indptr: Tensor, kv_indices: Tensor, kv_last_page_lens: Tensor, page_size: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The same three tensors for `kv_buffer.view(-1, 1, 1, 576)`. All layers can share them.

    It never waits for the GPU, so the indices have room for full pages. The rest is not read.
    """
    if page_size < 1:
        raise ValueError(f"page_size must be positive, not {page_size}")
    pages = kv_indptr.diff()
    lengths = ((pages - 1) * page_size + kv_last_page_lens).where(pages > 0, 0)
    starts = torch.nn.functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
    keys = torch.arange(len(kv_indices) * page_size, dtype=torch.int32, device=kv_indices.device)
    sequences = torch.searchsorted(starts, keys, right=True) - 1
    places = keys - starts[sequences]
    slots = (kv_indptr[sequences] + places // page_size).clamp(max=len(kv_indices) - 1)
    indices = kv_indices[slots] * page_size + places % page_size
    return starts, indices, torch.ones_like(kv_last_page_lens)
