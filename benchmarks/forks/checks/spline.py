"""The archive has no tests, so these are ours."""

import pytest
import torch
from torch_spline_conv import spline_basis, spline_conv


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_basis_and_gradients(device):
    torch.manual_seed(0)
    x, pseudo, weight = (
        torch.rand(shape, device=device, dtype=torch.double, requires_grad=True)
        for shape in ((4, 2), (5, 2), (9, 2, 3))
    )
    edges = torch.tensor([[0, 1, 1, 2, 3], [1, 0, 2, 3, 0]], device=device)
    sizes = torch.tensor([3, 3], device=device)
    is_open = torch.tensor([1, 0], dtype=torch.uint8, device=device)
    basis, _ = spline_basis(pseudo, sizes, is_open, 2)
    torch.testing.assert_close(basis.sum(1), torch.ones_like(basis[:, 0]))
    inputs = (x, edges, pseudo, weight, sizes, is_open, 1)
    assert torch.autograd.gradcheck(spline_conv, inputs, nondet_tol=1e-9)
