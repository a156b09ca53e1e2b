"""The archive has no tests, so these are ours. The reference is torch's own scatter_reduce."""

import pytest
import torch
import torch_scatter

REDUCTIONS = {"sum": "sum", "mean": "mean", "min": "amin", "max": "amax", "mul": "prod"}
pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"])


def inputs(device):
    torch.manual_seed(0)
    source = torch.rand(500, 7, dtype=torch.double, device=device, requires_grad=True)
    index = torch.cat([torch.arange(40), torch.randint(40, (460,))]).sort().values.to(device)
    return source, index, torch.searchsorted(index, torch.arange(41, device=device))


def check(result, expected, source):
    torch.testing.assert_close(result, expected)
    weights = torch.rand_like(result)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, source, weights) for y in (result, expected))
    )


def reduced(source, index, reduce):
    spread = index[:, None].expand_as(source)
    empty = source.new_zeros(40, 7)
    return empty.scatter_reduce(0, spread, source, REDUCTIONS[reduce], include_self=False)


@pytest.mark.parametrize("reduce", ["min", "max", "mul"])  # the others call torch
def test_scatter(device, reduce):
    source, index, _ = inputs(device)
    index = index[torch.randperm(500)]
    result = torch_scatter.scatter(source, index, dim=0, reduce=reduce)
    check(result, reduced(source, index, reduce), source)


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_segments(device, reduce):
    source, index, starts = inputs(device)
    for function, places in (
        (torch_scatter.segment_coo, index),
        (torch_scatter.segment_csr, starts),
    ):
        check(function(source, places, reduce=reduce), reduced(source, index, reduce), source)


def test_gather(device):
    source, index, starts = inputs(device)
    check(torch_scatter.gather_coo(source[:40], index), source[index], source)
    check(torch_scatter.gather_csr(source[:40], starts), source[index], source)
