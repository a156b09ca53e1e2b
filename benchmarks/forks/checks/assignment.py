"""The archive has no tests, so these are ours."""

import pytest
import torch
from scipy.optimize import linear_sum_assignment
from torch_linear_assignment import _backend


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(4, 9, 9), (3, 5, 12)])
def test_against_scipy(shape, dtype):
    torch.manual_seed(0)
    cost = torch.rand(shape, dtype=dtype)
    columns, _ = _backend.batch_linear_assignment(cost.cuda())
    assert columns.tolist() == [linear_sum_assignment(matrix)[1].tolist() for matrix in cost]
