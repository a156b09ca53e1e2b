"""The archive's tests need a model, so these are ours."""

import exllamav2_ext as ext
import pytest
import torch
from torch.testing import assert_close

ABSENT = torch.empty(1, 1, device="meta")  # the package's way to leave out a tensor


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def half(*shape):
    return torch.randn(shape, device="cuda").half()


def packed(values):
    """Eight 4-bit values of the last dimension in each int32, the first one lowest."""
    shifts = torch.arange(0, 32, 4, device=values.device)
    return (values.unflatten(-1, (-1, 8)) << shifts).sum(-1).int()


@pytest.mark.parametrize("rows", [1, 7, 200], ids=["one row", "own kernel", "cuBLAS"])
def test_gptq_matmul(rows):
    k, n, group = 128, 512, 64
    values = torch.randint(16, (k, n), device="cuda")
    zeros = torch.randint(15, (k // group, n), device="cuda")
    scales = (torch.rand(k // group, n, device="cuda") / 100).half()
    groups = torch.arange(k, device="cuda") // group
    weight = (values - zeros[groups] - 1) * scales[groups].float()
    # The handle points into these tensors.
    kept = packed(values.T).T.contiguous(), packed(zeros), half(k * n)
    handle = ext.make_q_matrix(kept[0], *[ABSENT] * 5, kept[1], scales, ABSENT, kept[2])

    restored, x, y = half(k, n), half(rows, k), half(rows, n)
    ext.reconstruct(handle, restored)
    ext.gemm_half_q_half(x, handle, y, False)
    assert_close(restored.float(), weight, atol=1e-3, rtol=1e-2)
    assert_close(y.float(), x.float() @ weight, atol=3e-2, rtol=3e-2)


def test_rms_norm():
    x, weight, y = half(5, 4096), half(4096), half(5, 4096)
    expected = torch.nn.functional.rms_norm(x.float(), [4096], weight.float(), 1e-6)
    ext.rms_norm(x, weight, y, 1e-6)
    ext.rms_norm_(x, weight, 1e-6)
    assert_close([x.float(), y.float()], [expected] * 2, atol=1e-2, rtol=1e-2)
    with pytest.raises(RuntimeError, match="x is incorrect datatype"):
        ext.rms_norm_(x.float(), weight, 1e-6)


def test_rope():
    tokens, heads, width, past = 6, 4, 128, 3
    x, angles = half(2, tokens, heads, width), half(16, width // 2).repeat(1, 2)
    sin, cos = (table[past : past + tokens, None].float() for table in (angles.sin(), angles.cos()))
    left, right = x.float().chunk(2, -1)
    expected = x.float() * cos + torch.cat([-right, left], -1) * sin
    ext.rope_(x, angles.sin(), angles.cos(), past, heads, width)
    assert_close(x.float(), expected, atol=1e-2, rtol=1e-2)


def test_quantize_range_passes_its_error_on_to_later_rows():
    """That last step is ATen's `addmm_` on a view."""
    rows, columns, end = 64, 96, 32
    weights = torch.randn(rows, columns, device="cuda")
    inverse = torch.eye(rows, device="cuda") + torch.rand(rows, rows, device="cuda").triu() / 10
    quant, error, before = torch.zeros_like(weights), torch.zeros_like(weights), weights.clone()
    scale = torch.full((columns,), 0.5, device="cuda")
    ext.quantize_range(quant, scale, ABSENT, 8.0, 15.0, inverse, weights, error, 0, end)
    assert_close(quant[0], (before[0] * 2).round().clamp(-8, 7) / 2)
    assert error[:end].abs().mean() > 0.01
    assert_close(weights[end:], before[end:] - inverse[:end, end:].T @ error[:end])


def test_greedy_sampling():
    logits = torch.randn(3, 1000)
    tokens, chances = torch.zeros(3, 1, dtype=torch.long), torch.zeros(3, 1)
    ext.sample_basic(logits, 1.0, 1, 0.0, 0.0, 0.5, tokens, chances)
    best = logits.softmax(-1).max(-1, keepdim=True)
    assert_close((tokens, chances), (best.indices, best.values))
