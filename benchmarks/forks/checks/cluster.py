"""The archive has no tests, so these are ours. The reference is torch's own cdist."""

import pytest
import torch
import torch_cluster

pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"])


def points(device):
    torch.manual_seed(0)
    return (torch.rand(count, 3, dtype=torch.double, device=device) for count in (200, 50))


def test_knn(device):
    x, y = points(device)
    found = torch_cluster.knn(x, y, 4)[1].view(50, 4).sort().values
    assert torch.equal(found, torch.cdist(y, x).topk(4, largest=False).indices.sort().values)


def test_radius(device):
    x, y = points(device)
    found = torch_cluster.radius(x, y, 0.2, max_num_neighbors=200).t().tolist()
    assert sorted(found) == (torch.cdist(y, x) < 0.2).nonzero().tolist()


def test_a_random_walk_follows_the_edges(device):
    row = torch.arange(10, device=device)
    walks = torch_cluster.random_walk(row, (row + 1) % 10, row, 3)
    assert torch.equal(walks, (row[:, None] + torch.arange(4, device=device)) % 10)
