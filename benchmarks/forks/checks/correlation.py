"""The archive has no tests, so these are ours."""

import pytest
import torch
import torch.nn.functional as F
from spatial_correlation_sampler import spatial_correlation_sample


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_values_and_gradients(device):
    torch.manual_seed(0)
    a, b = (
        torch.randn(2, 3, 6, 7, device=device, dtype=torch.double, requires_grad=True) for _ in "ab"
    )
    padded = F.pad(b, (1, 1, 1, 1))
    shifted = [(a * padded[..., y : y + 6, x : x + 7]).sum(1) for y in range(3) for x in range(3)]
    expected = torch.stack(shifted, 1).unflatten(1, (3, 3))
    actual = spatial_correlation_sample(a, b, patch_size=3)
    torch.testing.assert_close(actual, expected)
    gradients = [torch.autograd.grad(out.square().sum(), (a, b)) for out in (actual, expected)]
    torch.testing.assert_close(*gradients)
