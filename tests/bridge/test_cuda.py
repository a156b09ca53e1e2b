"""The bridge against real torch, with tensors on a GPU."""

import pytest
import torch

from helpers.differential import assert_same, case_names

pytestmark = pytest.mark.gpu

CUDA_CASES = [
    (f"{macro.lower()}_case", name)
    for macro in ("TENSOR", "TEXT")
    for name in case_names(macro, "cuda_probe.cu")
]


@pytest.fixture(scope="module")
def cuda_probes(wheel_of, with_real_torch):
    bridged = wheel_of("cuda_probe", "cuda_probe").module("bridged_cuda_probe")
    return bridged, with_real_torch("cuda_probe.cu")


@pytest.mark.parametrize(("function", "name"), CUDA_CASES)
def test_cuda_call(cuda_probes, function, name):
    assert_same(*cuda_probes, function, name, "cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_same(*cuda_probes, function, name, "cuda")


@pytest.mark.parametrize("name", case_names("TENSOR", "tensors.inc"))
def test_tensor_call(bridged, real, name):
    assert_same(bridged, real, "tensor_case", name, "cuda")


@pytest.mark.parametrize("name", case_names("TEXT", "texts.inc"))
def test_query(bridged, real, name):
    assert_same(bridged, real, "text_case", name, "cuda")
