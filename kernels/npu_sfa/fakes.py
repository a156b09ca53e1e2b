"""What the operator returns, for torch.compile."""

from torch import Tensor


def sparse_flash_attention(query: Tensor, **_: object) -> Tensor:
    return query.new_empty(query.shape)
