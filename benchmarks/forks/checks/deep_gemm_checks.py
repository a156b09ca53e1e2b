"""Checks deepinfer-gemm's GEMMs against plain torch.

Its own tests of them import tests/generators.py and tests/utils.py, which its sdist lacks.
"""

import deep_gemm
import pytest
import torch
from deep_gemm.testing import calc_diff
from deep_gemm.utils import per_block_cast_to_fp8, per_token_cast_to_fp8


def operands(m, n, k):
    torch.manual_seed(0)
    a, b, d = (torch.randn(s, device="cuda").bfloat16() for s in ((m, k), (n, k), (m, n)))
    return a, b, d, a.float() @ b.float().T


def as_fp8(a, b):
    return per_token_cast_to_fp8(a, use_ue8m0=False), per_block_cast_to_fp8(b, use_ue8m0=False)


@pytest.mark.parametrize("m", [1, 128, 4096])
def test_fp8(m):
    a, b, d, expected = operands(m, 2048, 1024)
    deep_gemm.fp8_gemm_nt(*as_fp8(a, b), d)
    assert calc_diff(d, expected) < 1e-3


@pytest.mark.parametrize("name", ["bf16_gemm_nt", "cublaslt_gemm_nt"])
@pytest.mark.parametrize("deterministic", [False, True])
def test_bf16(name, deterministic):
    a, b, d, expected = operands(128, 2048, 1024)
    deep_gemm.use_deterministic_algorithms(deterministic)
    getattr(deep_gemm, name)(a, b, d)
    deep_gemm.use_deterministic_algorithms(False)
    assert calc_diff(d, expected) < 1e-5


def test_grouped_fp8():
    rows = deep_gemm.get_mk_alignment_for_contiguous_layout()
    a, b, d, expected = operands(2 * rows, 2 * 512, 1024)
    a, b = as_fp8(a, b)
    b = tuple(part.view(2, -1, part.shape[1]) for part in b)
    groups = torch.arange(2, device="cuda", dtype=torch.int32).repeat_interleave(rows)
    d = d[:, :512].contiguous()
    deep_gemm.m_grouped_fp8_gemm_nt_contiguous(a, b, d, groups)
    assert calc_diff(d, torch.cat([expected[:rows, :512], expected[rows:, 512:]])) < 1e-3


def test_fp8_in_a_cuda_graph():
    a, b, d, expected = operands(128, 2048, 1024)
    a, b = as_fp8(a, b)
    deep_gemm.fp8_gemm_nt(a, b, d)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        deep_gemm.fp8_gemm_nt(a, b, d)
    d.zero_()
    graph.replay()
    assert calc_diff(d, expected) < 1e-3


@pytest.mark.skipif(torch.cuda.get_device_capability()[0] != 9, reason="later GPUs accept it")
def test_epilogue_object_reaches_the_launcher():
    a, b, d, _ = operands(128, 2048, 1024)
    with pytest.raises(RuntimeError, match="Custom epilogues require SM100"):
        deep_gemm.fp8_gemm_nt(*as_fp8(a, b), d, epilogue=deep_gemm.epilogue.Alpha(2.0))


def test_returned_closure_slices_a_buffer():
    tokens = deep_gemm._C.get_token_alignment_for_mega_moe()
    arguments = (1, 8, tokens, 2, 1024, 1024, "bf16xbf16", "swiglu", 0)
    size, slices_of = deep_gemm._C.get_symm_buffer_size_for_mega_moe(*arguments)
    buffer = torch.zeros(size, dtype=torch.int8, device="cuda")
    x = slices_of(buffer)[0]
    assert x.shape == (tokens, 1024)
    assert buffer.data_ptr() <= x.data_ptr() < buffer.data_ptr() + size
