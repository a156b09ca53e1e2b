"""The fused operators' channel orders: a chunk of every head, then the next chunk of every head."""

from torch import Tensor

QUERY_CHUNK = 16
OUTPUT_CHUNK = 32
HEADS_PER_GROUP = 8


def interleave_heads(channels: Tensor, heads: int, chunk: int) -> Tensor:
    """Reorders the last dimension, which holds whole heads one after another."""
    return channels.reshape(*channels.shape[:-1], heads, -1, chunk).transpose(-3, -2).flatten(-3)


def separate_heads(channels: Tensor, heads: int, chunk: int) -> Tensor:
    """Undoes `interleave_heads`."""
    return channels.reshape(*channels.shape[:-1], -1, heads, chunk).transpose(-3, -2).flatten(-3)
