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


def _random_stream(probe, increments, own_generator, in_graph):
    """What kernels see, with torch's own random numbers drawn between and after them."""
    torch.manual_seed(3)
    generator = torch.Generator("cuda").manual_seed(2**63 + 5) if own_generator else None

    def draw():
        return [
            tensor
            for increment in increments
            for tensor in (
                probe.philox_state(increment, generator),
                torch.rand(5, device="cuda", generator=generator),
                torch.rand(5, device="cuda"),
            )
        ]

    seen = [tensor.tolist() for tensor in draw()]
    if in_graph:
        graph = torch.cuda.CUDAGraph()
        if generator:
            graph.register_generator_state(generator)
        with torch.cuda.graph(graph):
            drawn, status = draw(), probe.capture_status()
        for _ in range(3):
            graph.replay()
            seen += [status, *(tensor.tolist() for tensor in drawn)]
    return [*seen, probe.capture_status(), *(tensor.tolist() for tensor in draw())]


@pytest.mark.parametrize("increments", [(4,), (1, 6, 4096), (4 * 7919, 64 * 128 * 32)])
@pytest.mark.parametrize("own_generator", [False, True])
@pytest.mark.parametrize("in_graph", [False, True])
def test_kernels_get_the_same_random_stream(cuda_probes, increments, own_generator, in_graph):
    ours, theirs = (_random_stream(p, increments, own_generator, in_graph) for p in cuda_probes)
    assert ours == theirs


@pytest.mark.parametrize("name", case_names("TENSOR", "tensors.inc"))
def test_tensor_call(bridged, real, name):
    assert_same(bridged, real, "tensor_case", name, "cuda")


@pytest.mark.parametrize("name", case_names("TEXT", "texts.inc"))
def test_query(bridged, real, name):
    assert_same(bridged, real, "text_case", name, "cuda")
