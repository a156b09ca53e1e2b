"""Wheels on a real GPU. With KERNEL_WHEELS_TEST_WHEELS set, only pytest and torch are needed."""

import pytest
import torch

pytestmark = pytest.mark.gpu

GRAPH = """
import demo_kernels as demo, torch
x, y = torch.ones(64, device="cuda"), torch.zeros(64, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    demo.add_scaled_(y, demo.rms_norm(x, eps=0), 2)
for _ in range(3):
    graph.replay()
print(y.unique().tolist(), demo.rms_norm(torch.ones(1), eps=0).tolist())
"""


def test_example_launches_on_the_current_stream(wheel_of):
    """A graph captures only what is launched on its own stream."""
    assert wheel_of("example_cuda", "demo_kernels_cuda").python(GRAPH) == "[6.0] [1.0]"


@pytest.fixture
def flashmla(wheel_of):
    return wheel_of("flashmla", "kw_flash_mla")


def test_flashmla_lists_its_operators_without_starting_cuda(flashmla):
    program = (
        "import flash_mla, torch; print(len(flash_mla.cuda.__all__), torch.cuda.is_initialized())"
    )
    assert flashmla.python(program) == "8 False"


def test_flashmla_says_that_it_has_no_code_for_this_gpu(flashmla):
    major, minor = torch.cuda.get_device_capability()
    if major == 10:
        pytest.skip("this GPU has code in the wheel")
    call = "x = torch.ones(1, 64, 512).cuda(); flash_mla.flash_mla_sparse_fwd(x, x, x, 1.0)"
    assert flashmla.error_of(f"import flash_mla, torch; {call}") == (
        f"RuntimeError kw-flash-mla 1.0.0 holds no code for this GPU, "
        f"{torch.cuda.get_device_name()} (compute capability {major}.{minor}): "
        "it was built for sm_100a, sm_103a."
    )


def test_flashmla_names_the_dense_feature(flashmla):
    call = "flash_mla.cuda.dense_prefill_fwd(*[torch.ones(1)] * 8, 0, 1.0, 1, 1, False)"
    assert "without the feature 'dense'" in flashmla.error_of(f"import flash_mla, torch; {call}")
