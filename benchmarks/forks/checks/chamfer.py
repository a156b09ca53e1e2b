"""The archive has no tests, so these are ours. The reference is torch's own cdist."""

import pytest
import torch
from chamferdist import ChamferDistance
from chamferdist.chamfer import knn_points


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_distance_and_gradient(device):
    torch.manual_seed(0)
    source = torch.rand(2, 300, 3, device=device, requires_grad=True)
    target = torch.rand(2, 200, 3, device=device)
    found = ChamferDistance()(source, target)
    expected = torch.cdist(source.double(), target.double()).amin(2).square().sum(1).mean().float()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, source) for y in (found, expected)))


def test_its_argument_check_names_the_argument():
    points = torch.rand(1, 5, 3, device="cuda")
    with pytest.raises(RuntimeError, match="argument #2 'p2'"):
        knn_points(points, points.double())
