"""hopper_fp8 on a Hopper GPU."""

import random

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


def assert_attends(result, given, tolerance=0.03):
    outputs, lse = decode.attention(**given)
    for actual, expected in zip(result[0], outputs, strict=True):
        assert (actual - expected).norm() <= tolerance * expected.norm()
    torch.testing.assert_close(result[1], lse, rtol=1e-3, atol=5e-3)


def attend(fp8, given, meta=None):
    options = {name: given[name] for name in ("causal", "descale_q", "descale_k")}
    tensors = (given[name] for name in ("q", "kcache", "block_table", "seqlens_k"))
    return fp8.flash_mla_with_kvcache(*tensors, 512, meta or fp8.get_mla_metadata()[0], **options)


@pytest.mark.parametrize("heads", [16, 32, 128])
def test_a_graph_follows_the_lengths_with_outdated_metadata(fp8, heads):
    given = on_gpu(decode.decode_inputs([3000] * 40, heads))
    meta, _ = fp8.get_mla_metadata(given["seqlens_k"], heads, 1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = attend(fp8, given, meta)
    for longest in (3000, 1, 70, 400, 3000):
        given["seqlens_k"].random_(longest + 1)
        graph.replay()
        assert_attends(result, given)


@pytest.mark.parametrize("seed", range(40))
def test_random_batches(fp8, seed):
    choose = random.Random(seed).choice
    torch.manual_seed(seed)
    lengths = (torch.rand(choose([1, 2, 5, 33, 150])) ** 4 * choose([70, 700, 4000])).int().tolist()
    heads, tokens = choose([8, 16, 24, 40, 64, 128]), choose([1, 1, 2, 5])
    given = on_gpu(decode.decode_inputs(lengths, heads, tokens, choose([True, False]), 1))
    assert_attends(attend(fp8, given), given, tolerance=0.04)


@pytest.mark.parametrize("sink", [False, True])
def test_a_long_unsplit_sequence_loses_no_small_weights(fp8, sink):
    """Values with a mean show a sum that drops its small terms. All sequences share their pages."""
    given = on_gpu(decode.decode_inputs([1 << 17], heads=16, descales=None))
    keys = given["kcache"].float()
    keys[..., :512] += 1
    keys[..., 512:] = 0
    queries = torch.zeros_like(given["q"], dtype=torch.float32)
    queries[..., 512:] = 1
    if sink:  # one key weighs about as much as all others together
        keys[given["block_table"][0, 0], 0, 0, 512:] = 4.5
    given |= {"kcache": keys.to(torch.float8_e4m3fn), "q": queries.to(torch.float8_e4m3fn)}
    batch = torch.cuda.get_device_properties().multi_processor_count
    repeated = {
        name: torch.cat([given[name]] * batch) for name in ("q", "block_table", "seqlens_k")
    }
    out, lse = attend(fp8, given | repeated)
    assert_attends((out[-1:], lse[-1:]), given, tolerance=0.01)
