"""What each operator returns, for torch.compile. add_scaled_ returns nothing, so it needs none."""

from torch import Tensor


def rms_norm(x: Tensor, **_: object) -> Tensor:
    return x.new_empty(x.shape)
