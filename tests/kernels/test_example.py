"""The example's wheels give right results. Also run under other Pythons and torches."""

import sys

import pytest
import torch

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def demo(device, wheel_of):
    recipe, wheel = ("example", "demo_kernels")
    if device == "cuda":
        recipe, wheel = ("example_cuda", "demo_kernels_cuda")
    if "demo_kernels" in sys.modules:
        pytest.fail("the two example wheels share a package; test them in separate runs")
    torch.manual_seed(0)
    return wheel_of(recipe, wheel).module("demo_kernels")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(7,), (5000, 33), (2, 3, 1024), (0, 4)])
def test_rms_norm(demo, device, dtype, shape):
    x = torch.randn(shape, device=device).to(dtype)
    weight = torch.randn(2 * shape[-1], device=device).to(dtype)[::2]
    for gain in (None, weight):
        wide = None if gain is None else gain.double()
        expected = torch.nn.functional.rms_norm(x.double(), shape[-1:], wide, eps=0.25)
        torch.testing.assert_close(demo.rms_norm(x, gain, eps=0.25), expected.to(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_add_scaled(demo, device, dtype):
    y, x = torch.randn(2, 1500, 1500, device=device).to(dtype)
    expected = (y.double() + 0.5 * x.t().double()).to(dtype)
    assert demo.add_scaled_(y, x.t(), alpha=0.5) is None
    torch.testing.assert_close(y, expected)


def test_the_fork_s_own_checks_raise(demo, device):
    x = torch.ones(2, 8, device=device)
    with pytest.raises(RuntimeError, match=r"weight must have shape \[8\], not \[2, 8\]"):
        demo.rms_norm(x, x)
    with pytest.raises(RuntimeError, match="not implemented for 'Int'"):
        demo.rms_norm(x.int())
