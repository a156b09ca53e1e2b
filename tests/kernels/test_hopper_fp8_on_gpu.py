"""hopper_fp8 on a Hopper GPU."""

import pytest
import torch

from helpers.smoke import cases_of, detail, smoke_module, verdicts
from helpers.workspace import run_cli

pytestmark = pytest.mark.gpu

decode = smoke_module("hopper_fp8", "_decode")
SPOILERS = {
    "dtype": lambda tensor: tensor.double(),
    "shape": lambda tensor: torch.stack([tensor, tensor]),
    "device": lambda tensor: tensor.cpu(),
}


@pytest.fixture(scope="module")
def wheel(wheel_of):
    return wheel_of("hopper_fp8", "kw_hopper_fp8")


@pytest.fixture(scope="module")
def fp8(wheel):
    return wheel.module("hopper_fp8")


def on_gpu(arguments):
    return {name: x.cuda() if torch.is_tensor(x) else x for name, x in arguments.items()}


def decode_arguments(fp8, lengths=(700, 70), heads=16):
    given = on_gpu(decode.decode_inputs(lengths, heads))
    tiles, splits = fp8._C.get_mla_decoding_metadata_dense_fp8(given["seqlens_k"], heads, 1)
    metadata = {"tile_scheduler_metadata": tiles, "num_splits": splits}
    return {"is_causal": given.pop("causal"), "head_size_v": 512, "softmax_scale": 1 / 24} | (
        given | metadata
    )


def bmm_arguments():
    [case] = (case for case in cases_of("hopper_fp8") if case.name == "bmm_bfloat16")
    return on_gpu(case.inputs())


def test_every_case_passes_every_check(wheel):
    run = run_cli("smoke", wheel.path, "--json")
    assert verdicts(run.json) == {case.name: ("passed", []) for case in cases_of("hopper_fp8")}
    assert run.code == 0


def test_scale_slices_fail_without_the_alignment_fix(wheel_of):
    unaligned = wheel_of("unaligned_variant", "unaligned_fp8")
    run = run_cli("smoke", unaligned.path, "--case", "bmm_16_scale_slices", "--json")
    assert verdicts(run.json) == {"bmm_16_scale_slices": ("failed", ["result"])}
    assert "not supported" in detail(run.json, "bmm_16_scale_slices", "result")


@pytest.mark.parametrize("wrong", SPOILERS)
def test_a_wrong_argument_is_named(fp8, wrong):
    metadata = {
        "seqlens_k": torch.ones(2).int().cuda(),
        "num_heads_per_head_k": 8,
        "num_heads_k": 1,
    }
    calls = [
        (fp8._C.fwd_kvcache_mla_fp8, decode_arguments(fp8)),
        (fp8._C.get_mla_decoding_metadata_dense_fp8, metadata),
        (fp8.bmm_fp8, bmm_arguments()),
    ]
    for operator, arguments in calls:
        for name in (name for name, value in arguments.items() if torch.is_tensor(value)):
            spoilt = SPOILERS[wrong](arguments[name])
            if wrong == "shape" and not arguments[name].numel():
                spoilt = spoilt.new_empty(2)
            with pytest.raises(ValueError, match=rf"^{name} must"):
                operator(**arguments | {name: spoilt})


def test_no_call_waits_for_the_device(fp8):
    """Capturing a graph fails on any wait."""
    bmm, attention = bmm_arguments(), decode_arguments(fp8)
    bmm["A_scale"] = torch.ones(2, device="cuda")[1:]
    graph = torch.cuda.CUDAGraph()
    expected = fp8.bmm_fp8(**bmm), fp8._C.fwd_kvcache_mla_fp8(**attention)
    with torch.cuda.graph(graph):
        captured = fp8.bmm_fp8(**bmm), fp8._C.fwd_kvcache_mla_fp8(**attention)
    graph.replay()
    torch.testing.assert_close(captured, expected, rtol=0, atol=0)


@pytest.mark.parametrize("stale", [(1, 1), (100_000, 100_000)])
def test_stale_metadata_gives_the_right_result(fp8, stale):
    arguments = decode_arguments(fp8, (5000, 70))
    expected = fp8._C.fwd_kvcache_mla_fp8(**arguments)
    lengths = torch.tensor(stale, dtype=torch.int32, device="cuda")
    _, arguments["num_splits"] = fp8.get_mla_decoding_metadata(lengths, 16, 1)
    out, lse = fp8._C.fwd_kvcache_mla_fp8(**arguments)
    assert (out - expected[0]).float().norm() < 0.05 * out.float().norm()
    torch.testing.assert_close(lse, expected[1], rtol=1e-4, atol=1e-4)
