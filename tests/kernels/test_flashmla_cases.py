"""FlashMLA's smoke cases and fakes, on the CPU. No kernel runs here."""

import functools
import itertools
import math
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention as sdpa
from torch.testing import assert_close

from helpers.smoke import cases_of, smoke_module

RECIPE = Path(__file__).parents[2] / "kernels" / "flashmla"
FAKES = runpy.run_path(str(RECIPE / "fakes.py"))
SCHEMAS = {
    name: torch._C.parse_schema(name + signature)
    for name, signature in re.findall(r'::(\w+)(\(.*)",', (RECIPE / "kernel.lock").read_text())
}
smoke = functools.partial(smoke_module, "flashmla")
CASES = cases_of("flashmla")


def cases(*prefixes):
    chosen = [case for case in CASES if case.name.startswith(prefixes or "")]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


@functools.cache
def prepared(name):
    case = next(case for case in CASES if case.name == name)
    torch.manual_seed(0)
    inputs = case.inputs()
    return SimpleNamespace(**inputs), case.reference(**inputs)


def convert(inputs, how=lambda tensor: tensor.new_empty_strided(*layout(tensor), device="meta")):
    return {name: how(x) if torch.is_tensor(x) else x for name, x in vars(inputs).items()}


def layout(tensor):
    return tuple(tensor.shape), tensor.stride()


def call_fakes(case, monkeypatch, arguments):
    """Returns the case's results, and the arguments and results of each operator call."""
    calls = []

    def operator(name, **keywords):
        results = FAKES[name](**keywords) if SCHEMAS[name].returns else None
        calls.append((name, SimpleNamespace(**keywords), results))
        return results

    cuda = SimpleNamespace(**{name: functools.partial(operator, name) for name in SCHEMAS})
    monkeypatch.setitem(sys.modules, "flash_mla", SimpleNamespace(cuda=cuda))
    return (case.call or getattr(cuda, case.operators))(**arguments), calls


def test_every_operator_has_a_case_and_a_fake():
    assert {case.operators for case in CASES} == set(SCHEMAS)
    assert len({case.name for case in CASES}) == len(CASES)
    assert {name for name in SCHEMAS if SCHEMAS[name].returns} == set(FAKES) & set(SCHEMAS)
    assert all((case.feature == "dense") == case.operators.startswith("dense") for case in CASES)


@cases()
def test_calls_fit_the_schema_and_fakes_fit_the_reference(case, monkeypatch):
    inputs, expected = prepared(case.name)
    results, calls = call_fakes(case, monkeypatch, convert(inputs))
    assert type(results) is type(expected)
    assert [x.shape for x in results] == [x.shape for x in expected]
    assert not any(x.double().isnan().any() for x in expected)
    assert isinstance(case.tolerance, int | float) or len(case.tolerance) == len(expected)
    assert {name for name, _, _ in calls} == {case.operators}
    for name, keywords, _ in calls:
        assert set(vars(keywords)) == {argument.name for argument in SCHEMAS[name].arguments}
        for argument in SCHEMAS[name].arguments:
            kind = torch._C._jit_try_infer_type(getattr(keywords, argument.name)).type()
            assert kind.isSubtypeOf(argument.type), argument.name


@cases("sparse", "fused")
def test_sparse_inputs_meet_the_preconditions(case):
    a, _ = prepared(case.name)
    *tokens, heads, channels = a.q.shape
    assert (a.q.dtype, channels, a.d_v, heads in (64, 128)) == (torch.bfloat16, 512, 512, True)
    assert a.attn_sink is None or (a.attn_sink.shape, a.attn_sink.dtype) == ((heads,), torch.float)
    block = 8 if "fused" in case.name else 128 if a.indices.shape[-1] > 1280 else 64
    for kv, indices, lengths in scopes(a):
        assert (indices.dtype, indices.shape[-1] % block) == (torch.int32, 0)
        assert indices.is_contiguous()
        if lengths is not None:
            assert (lengths.dtype, len(lengths)) == (torch.int32, tokens[0])
            assert 0 <= lengths.min() <= lengths.max() <= indices.shape[-1]
        if "prefill" in case.name:
            assert (kv.dtype, kv.shape[1:]) == (torch.bfloat16, (1, 512))
            assert (indices.shape[:2], indices.shape[2] >= 128) == ((*tokens, 1), True)
        else:
            pages, page_size, kv_heads, size = kv.shape
            assert size == 528 or (size == 288 and kv is a.extra_kv)
            assert (kv_heads, kv.itemsize, kv.stride(1), kv.stride(0) % size) == (1, 1, size, 0)
            assert list(indices.shape[:-1]) == tokens
            assert -1 == indices.min() < indices.max() < pages * page_size
    if "fused" in case.name:
        assert (a.n_wv_group * 8, a.rope_dim, a.num_per_channels) == (heads, 64, 32)
        assert (a.token_positions.dtype, a.cos_sin_cache.dtype) == (torch.int32, torch.float32)
        assert all(x.is_contiguous() for x in (a.q, a.token_positions, a.cos_sin_cache))


@cases("dense")
def test_dense_calls_meet_the_preconditions(case, monkeypatch):
    _, [(_, a, _)] = call_fakes(case, monkeypatch, vars(prepared(case.name)[0]))
    queries, keys = a.cumulative_seqlen_q.diff(), a.cumulative_seqlen_kv.diff()
    assert (queries.sum(), keys.sum()) == (len(a.q), len(a.k))
    assert (queries.max(), keys.max()) == (a.max_seqlen_q, a.max_seqlen_kv)
    assert a.is_varlen == ("varlen" in case.name)
    assert (a.q.shape[2], a.v.shape[2]) in ((128, 128), (192, 128))
    assert all(x.dtype == torch.bfloat16 and x.is_contiguous() for x in (a.q, a.k, a.v, a.o))
    assert (a.lse.dtype, a.lse.shape, a.lse.stride(0)) == (torch.float32, a.q.shape[:2], 1)
    if "backward" in case.name:
        rows = len(queries) * a.q.shape[1] * math.ceil(a.max_seqlen_q / 8) * 8
        assert len(a.workspace_buffer) == 4 * (rows + rows + rows * a.q.shape[2])
        assert a.k.shape[1] == a.q.shape[1]
        assert a.max_seqlen_kv <= 256 or "repeat" in case.waive


def scopes(a):
    yield a.kv, a.indices, a.topk_length
    if getattr(a, "extra_kv", None) is not None:
        yield a.extra_kv, a.extra_indices, a.extra_topk_length


def attend_token_by_token(a, q):
    """Drops invalid keys instead of masking them. The sink is one more key, whose value is 0."""
    out = torch.zeros_like(q)
    peak, lse = (q.new_full(q.shape[:-1], value) for value in (-math.inf, math.inf))
    read = smoke("_kv_cache").read_cache
    tables = [(read(kv) if kv.ndim == 4 else kv[:, 0], *rest) for kv, *rest in scopes(a)]
    for token in itertools.product(*map(range, q.shape[:-2])):
        keys = []
        for table, indices, lengths in tables:
            row = (
                indices[token].flatten().tolist()[: None if lengths is None else lengths[token[0]]]
            )
            keys.append(table[[i for i in row if 0 <= i < len(table)]].double())
        if len(keys := torch.cat(keys)):
            logits = torch.einsum("hc,kc->hk", q[token], keys) * a.sm_scale
            peak[token], lse[token] = logits.max(1).values, logits.exp().sum(1).log()
            bias = q.new_zeros(len(logits), len(keys) + 1)
            bias[:, -1] = -math.inf if a.attn_sink is None else a.attn_sink.clamp(max=1e4)
            keys = torch.cat([keys, keys.new_zeros(1, 512)])
            out[token] = sdpa(q[token], keys, keys, bias, scale=a.sm_scale)
    return out, peak, lse


@cases("sparse")
def test_sparse_references_match_sdpa(case):
    a, actual = prepared(case.name)
    out, peak, lse = attend_token_by_token(a, a.q.double())
    assert_close(actual, (out, peak, lse) if "prefill" in case.name else (out, lse.mT))


def place(heads, chunk):
    """Where each `[head, channel]` is in the interleaved order."""
    head, channel = torch.arange(heads)[:, None], torch.arange(512)
    return (channel // chunk * heads + head) * chunk + channel % chunk


@cases("fused")
def test_fused_references_match_complex_rotation_and_sdpa(case):
    a, actual = prepared(case.name)
    tokens, heads, _ = a.q.shape
    angle = a.cos_sin_cache[a.token_positions.long(), None].double()
    turn = torch.complex(angle[..., :32], angle[..., 32:])
    q = a.q.flatten(1)[:, place(heads, 16)].double()
    norm = (q.norm(dim=-1, keepdim=True) ** 2 / 512 + a.rms_norm_eps).sqrt()
    torch.view_as_complex(q.view(tokens, heads, 256, 2))[..., -32:] *= turn
    out, peak, lse = attend_token_by_token(a, q.bfloat16().double() / norm**a.enable_q_norm)
    torch.view_as_complex(out.view(tokens, heads, 256, 2))[..., -32:] *= turn.conj()
    assert_close(actual[0][..., place(8, 32)].flatten(1, 2), out)
    assert_close(actual[1:], (peak, lse) if "prefill" in case.name else (lse,))


@cases("fused")
def test_fp8_round_trip_error_is_well_under_the_tolerance(case):
    out = prepared(case.name)[1][0]
    chunks = out.unflatten(-1, (-1, 32))
    exponents = (chunks.abs().amax(-1).clamp(min=1e-4) / 448).log2().ceil()
    values = (chunks / 2 ** exponents[..., None]).flatten(-2).to(torch.float8_e4m3fn)
    words = (exponents + 127).to(torch.uint8).view(torch.int32)
    restored = smoke("fused").dequantize(values, words.permute(1, 2, 0).contiguous().movedim(2, 0))
    assert 0.5 < (restored - out).norm() / out.norm() / case.tolerance[0] < 0.75


@pytest.mark.parametrize(
    ("size", "written", "expected"),
    [
        # 0x38 is 1 and 0xC4 is -3 in e4m3. Exponent 127 is a scale of 1.
        (528, {31: 0x38, 32: 0xC4, 511: 0x38, 512: 127, 513: 129}, {31: 1, 32: -12, 511: 2**-127}),
        # 7 is 6, 9 is -0.5 and 3 is 1.5 in e2m1.
        (288, {7: 0x97, 8: 0x30, 256: 0x38, 257: 0xC4}, {14: 6, 15: -0.5, 17: -4.5}),
    ],
)
def test_cache_bytes_are_read_as_documented(size, written, expected):
    cache = torch.zeros(2, 4, 1, size, dtype=torch.uint8)[:, :3]
    cache[1, 2, 0, list(written)] = torch.tensor(list(written.values()), dtype=torch.uint8)
    tokens = smoke("_kv_cache").read_cache(cache)
    found = {(token, i): tokens[token, i].item() for token, i in tokens.nonzero().tolist()}
    assert found == {(5, i): value for i, value in expected.items()}


def test_permutations_put_each_channel_in_its_place():
    a, (weight, words) = prepared("permute-q-b-proj")
    assert (a.scale_factors.stride(0), a.scale_factors.shape[1] * 128) == (1, weight.shape[1])
    rows = place(a.h_q, 16).flatten()
    assert torch.equal(weight.float()[rows], a.q_b_proj.float())
    assert torch.equal(words[rows], a.scale_factors)
    a, (weight, words) = prepared("permute-wv-proj")
    assert (a.scale_factors.stride(1), a.scale_factors.shape[2] * 128) == (1, weight.shape[2])
    columns = place(a.wv_group_size, 32).flatten()
    assert torch.equal(weight.float()[..., columns], a.wv_proj.float())
    for old, new in enumerate((columns[::32] // 32).tolist()):
        moved = words[..., new // 4] >> new % 4 * 8 & 255
        assert torch.equal(moved, a.scale_factors[..., old // 4] >> old % 4 * 8 & 255)


@cases("dense")
def test_dense_references_match_sdpa_and_autograd(case):
    a, actual = prepared(case.name)
    leaves = [x.double().requires_grad_() for x in (a.q, a.k, a.v)]
    bounds = (a.cumulative_seqlen_q, a.cumulative_seqlen_kv, a.cumulative_seqlen_kv)
    parts = (
        x.transpose(0, 1).split(b.diff().tolist(), 1) for x, b in zip(leaves, bounds, strict=True)
    )
    outs, lses = [], []
    for q, k, v in zip(*parts, strict=True):
        mask = causal_lower_right(q.shape[1], k.shape[1]) if a.mask_mode_code else None
        attend = functools.partial(sdpa, attn_mask=mask, scale=a.softmax_scale, enable_gqa=True)
        outs.append(attend(q, k, v))
        # Every query sees the first key, whose weight is exp(logit - lse).
        weight = attend(q, k, torch.eye(k.shape[1], 1).double().expand(len(k), -1, -1))
        logit = q @ k[torch.arange(len(q)) * len(k) // len(q), 0, :, None] * a.softmax_scale
        lses.append((logit - weight.log())[..., 0])
    out, lse = (torch.cat(x, 1).transpose(0, 1) for x in (outs, lses))
    if "backward" in case.name:
        actual = case.reference(**vars(a) | {"o": out, "lse": lse})
        assert_close(actual, torch.autograd.grad(out, leaves, a.d_o.double()))
    else:
        assert_close(actual, (out, lse))


@pytest.mark.parametrize(
    ("name", "layouts"),
    [
        ("sparse-decode-h64", {1: ((3, 64, 2), (128, 1, 64))}),
        ("sparse-decode-h64-split-fp4-sink-lengths", {2: ((74, 8), (8, 1)), 3: ((5,), (1,))}),
        ("sparse-decode-h128-split-extra-reused-schedule", {2: ((74, 8), (8, 1))}),
        ("fused-prefill-h64", {1: ((7, 8, 32), (1, 256, 8))}),
        ("permute-q-b-proj", {1: ((4096, 4), (1, 4096))}),
        ("permute-wv-proj", {1: ((3, 30, 32), (1024, 1, 32))}),
    ],
)
def test_fakes_have_the_layouts_that_the_fork_allocates(name, layouts, monkeypatch):
    case = next(case for case in CASES if case.name == name)
    _, [(_, _, results), *_] = call_fakes(case, monkeypatch, convert(prepared(name)[0]))
    assert {position: layout(results[position]) for position in layouts} == layouts


@cases("sparse-decode")
def test_the_schedule_is_made_only_for_a_split_and_then_returned(case, monkeypatch):
    _, calls = call_fakes(case, monkeypatch, convert(prepared(case.name)[0]))
    _, _, schedule, splits = calls[0][2]
    assert (schedule is not None) == (splits is not None) == ("split" in case.name)
    assert list(map(id, calls[-1][2][2:])) == [id(schedule), id(splits)]


@cases("sparse-prefill-h64", "sparse-decode-h64-split", "fused-decode-h64", "permute-wv")
def test_fakes_keep_sizes_symbolic(case, monkeypatch):
    inputs, expected = prepared(case.name)
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        results, _ = call_fakes(case, monkeypatch, convert(inputs, mode.from_tensor))
    assert results[0].shape[0].node.expr.is_symbol
    assert [x.shape for x in results] == [x.shape for x in expected]
