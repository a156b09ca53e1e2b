"""The archive has no tests, so these are ours. The reference is torch's own batch norm."""

import pytest
import torch
from inplace_abn import InPlaceABN


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_result_and_gradient(device):
    torch.manual_seed(0)
    x = torch.randn(8, 6, 9, 9, dtype=torch.double, device=device, requires_grad=True)
    ours = InPlaceABN(6).to(device).double()
    plain = torch.nn.Sequential(torch.nn.BatchNorm2d(6), torch.nn.LeakyReLU(0.01)).to(x)
    results, weights = (ours(x * 1), plain(x)), torch.rand_like(x)
    close = {"rtol": 1e-4, "atol": 1e-4}  # it adds eps to its weights
    torch.testing.assert_close(*results, **close)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, x, weights.clone()) for y in results), **close
    )
