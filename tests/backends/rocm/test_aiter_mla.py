"""The aiter_mla recipe: compiled and audited. No kernel runs."""

import asyncio
import itertools
import re
import runpy
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

import build_tools
from build_tools._build.kernel_tables import check_tables
from build_tools._build.launchers import launcher_warnings

from helpers import REPOSITORY, SHARED_CACHE
from helpers.programs import conda_program
from helpers.rocm import stand_in_runtime, torch_hip_over
from helpers.smoke import cases_of, smoke_module
from helpers.wheels import PROBES, Wheel, output_of
from helpers.workspace import run_cli

paged = smoke_module("aiter_mla", "_paged")
PYTHON = REPOSITORY / "kernels/aiter_mla/python/aiter_mla"


@pytest.fixture(scope="module")
def plan():
    return build_tools.plan(build_tools.load_recipe("aiter_mla", REPOSITORY))


@pytest.fixture(scope="module")
def wheel(wheel_of):
    return wheel_of("aiter_mla", "kw_aiter_mla")


@pytest.fixture(scope="module")
def mla(wheel):
    return wheel.module("aiter_mla")


def test_every_row_matches_its_code_object_and_the_launcher(plan):
    check_tables(plan)
    launcher = plan.sources.read("aiter_meta/csrc/py_itfs_cu/asm_mla.cu").decode()
    named = set(re.findall(r'"(_ZN\w+)",\s*"/mla/([\w.]+)"', launcher))
    assert [table.arch for table in plan.tables] == ["gfx950", "gfx942"]
    for table in plan.tables:
        assert {(row["knl_name"], row["co_name"]) for row in table.rows} == named
    assert list(launcher_warnings(plan)) == []


def test_the_lock_is_current_and_every_operator_has_a_case(plan):
    lock = build_tools.load_lock(plan.recipe)
    assert {p.name: p.sha256 for p in plan.patches if p.status == "applied"} == lock.patches
    covered = {name for case in cases_of("aiter_mla") for name in case.operator_names}
    assert covered == {re.search(r"::(\w+)", schema)[1] for schema in lock.operators["default"]}


def test_reference_agrees_with_torch_s_attention():
    inputs = paged.paged_inputs([3, 2], [9, 40], heads=16)
    actual = paged.attention(**inputs)
    for rows, pages in ((slice(0, 3), slice(0, 9)), (slice(3, 5), slice(9, 49))):
        keys = inputs["kv_buffer"][inputs["kv_indices"][pages], 0, 0].float().expand(16, -1, -1)
        queries = inputs["q"][rows].float().transpose(0, 1)
        mask = causal_lower_right(queries.shape[1], keys.shape[1])
        expected = scaled_dot_product_attention(queries, keys, keys[..., :512], mask)
        torch.testing.assert_close(actual[rows], expected.transpose(0, 1), atol=1e-4, rtol=1e-4)


@given(
    lengths=st.lists(st.integers(0, 150), min_size=1, max_size=5),
    size=st.sampled_from([1, 3, 16, 64]),
    spare=st.integers(0, 2),
)
def test_expanded_pages_name_the_same_keys(lengths, size, spare):
    expand_pages = runpy.run_path(PYTHON / "pages.py")["expand_pages"]
    counts = [-(-length // size) for length in lengths]
    starts = torch.tensor([0, *itertools.accumulate(counts)], dtype=torch.int32)
    pages = torch.randperm(sum(counts) + spare, dtype=torch.int32)
    last = torch.tensor([(length - 1) % size + 1 for length in lengths], dtype=torch.int32)
    cache = torch.randn(len(pages), size)
    expanded = key_starts, keys, ones = expand_pages(starts, pages, last, size)
    assert {tensor.dtype for tensor in expanded} == {torch.int32}
    assert ones.tolist() == [1] * len(lengths)
    for n, length in enumerate(lengths):
        expected = cache[pages[starts[n] : starts[n + 1]]].flatten()[:length]
        assert torch.equal(cache.view(-1)[keys[key_starts[n] : key_starts[n + 1]]], expected)


@pytest.mark.full
def test_the_machine_code_has_the_limits_that_the_binding_assumes(plan, tmp_path):
    """If it fails after a bump, a kernel may have lost a limit. 0x30 and 0xc0 are in KernelArgs."""
    objdump, file = conda_program("llvm-objdump", "llvm-tools 22.*"), tmp_path / "kernel.co"
    for table in plan.tables:
        has_mask = {}
        for row in table.rows:
            file.write_bytes(plan.sources.read(f"{table.folder}/{row['co_name']}"))
            code = output_of(objdump, "-d", f"--mcpu={table.arch}", file)
            log2_page = re.search(r"s_load_dword (s\d+), s\[0:1\], 0xc0", code)[1]
            assert re.findall(rf"\t(.*\b{log2_page}\b.*?) *//", code)[1] == (
                f"s_mov_b32 {log2_page}, 0"
            )
            cache = int(re.search(r"s_load_dwordx2 s\[(\d+):\d+\], s\[0:1\], 0x30", code)[1])
            assert f"s_mov_b32 s{cache + 2}, -16 " in code  # the descriptor's length
            assert not re.search(rf"\ts_\w+ s{cache},|global_load", code)  # its base never moves
            if (row["qType"], row["Gqa"]) == ("bf16", "128"):
                has_mask[row["prefill"]] = "s_cmp_le_i32 s83, s82" in code  # key <= token
        assert has_mask == {"0": False, "1": True}


@pytest.mark.full
def test_wheel_has_real_code_for_both_archs(wheel):
    [library] = build_tools.audit(wheel.library).binaries
    for arch in ("gfx950", "gfx942"):
        kernels = " ".join(library.code[arch].kernels)
        assert "kn_mla_reduce_v1" in kernels
        assert "kn_get_mla_metadata_v1_2" in kernels
        assert sum(f"/code_objects/{arch}/mla/" in name for name in wheel.names) == 16
    assert wheel.unstable_imports == []
    run = run_cli("smoke", wheel.path, "--json")
    assert (run.code, {case["status"] for case in run.json["runs"][0]["cases"]}) == (3, {"not run"})


@pytest.mark.full
def test_shapes(mla):
    fp8, fnuz, bf16 = torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.bfloat16
    assert mla.find_kernel("gfx950", fp8, fp8, 16, 3).path.name.endswith(
        "qseqlen4_gqaratio16_ps.co"
    )
    assert [mla.supports("gfx942:xnack-", dtype, dtype, 16) for dtype in (fnuz, fp8)] == [
        True,
        False,
    ]
    assert [mla.supports("gfx950", bf16, bf16, 128, persistent=p) for p in (False, True)] == [
        True,
        False,
    ]
    with pytest.raises(
        mla.UnsupportedShapeError, match=r"(?s)Gqa=32 ps=1.*nearest.*Gqa=16 ps=1 qSeqLen=4"
    ):
        mla.find_kernel("gfx950", fp8, fp8, 32, 4)


def operator_calls(mla):
    """Prefill and decode, each with good tensors on the CPU and its other arguments."""
    inputs = paged.paged_inputs([1, 1], [5, 9], heads=16)
    tensors = {
        "Q": inputs["q"],
        "KV": inputs["kv_buffer"],
        **{name: inputs[name] for name in ("qo_indptr", "kv_indptr", "kv_last_page_lens")},
        "kv_page_indices": inputs["kv_indices"],
        "splitData": torch.empty(2, 2, 16, 512),
        "splitLse": torch.empty(2, 2, 16, 1),
    }
    options = {"max_seqlen_q": 1, "softmax_scale": 1.0}
    work = dict.fromkeys(["work_meta_data", "work_indptr", "work_info_set"])
    decode = {
        "num_kv_splits_indptr": inputs["qo_indptr"],
        "output": torch.empty(2, 16, 512).bfloat16(),
    }
    return [
        (mla._C.mla_prefill_asm_fwd, tensors, options),
        (mla._C.mla_decode_stage1_asm_fwd, tensors | decode, options | work),
    ]


@pytest.mark.full
def test_argument_checks_raise_through_the_library(mla):
    for operator, tensors, rest in operator_calls(mla):
        with pytest.raises(ValueError, match=r"^Q must be on a GPU"):
            operator(**tensors, **rest)
        for name, tensor in tensors.items():
            for spoilt in (tensor.double(), tensor[None]):
                with pytest.raises(ValueError, match=rf"^{name} must (have|be BF)"):
                    operator(**tensors | {name: spoilt}, **rest)


@pytest.mark.full
@pytest.mark.parametrize("size", [2, 16, 64])
def test_a_page_size_other_than_1_is_refused(mla, size):
    cache = torch.empty(3, size, 1, 576, dtype=torch.bfloat16)
    for operator, tensors, rest in operator_calls(mla):
        with pytest.raises(ValueError, match=rf"page size of 1, not {size}: .*expand_pages"):
            operator(**tensors | {"KV": cache}, **rest)


@pytest.mark.full
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn])
def test_a_cache_over_4_gib_is_refused(mla, dtype):
    most = 2**32 // (576 * dtype.itemsize)
    cache = torch.empty(most + 1, 1, 1, 576, dtype=dtype)  # never touched, so it takes no memory
    prefill, decode = operator_calls(mla)
    if dtype != torch.bfloat16:
        decode[1]["kv_scale"] = torch.ones(1)
    for operator, tensors, rest in [prefill, decode] if dtype == torch.bfloat16 else [decode]:
        with pytest.raises(ValueError, match=rf"^KV must be under 4 GiB, which is {most} keys"):
            operator(**tensors | {"KV": cache}, **rest)
        with pytest.raises(ValueError, match=r"^Q must be on a GPU"):  # the last check
            operator(**tensors | {"KV": cache[:most]}, **rest)


@pytest.mark.full
def test_metadata_is_refused_for_folded_heads_with_several_tokens(mla):
    starts = torch.tensor([0, 4], dtype=torch.int32)
    lists = [torch.empty(shape, dtype=torch.int32) for shape in ((9, 8), 9, 2, (1, 2), 9)]
    out = mla.Metadata(torch.empty(2, dtype=torch.uint64), *lists)
    with pytest.raises(ValueError, match=r"^32 heads must have one query token .*, not 4"):
        mla.get_mla_metadata(starts, starts, 32, 4, out=out)
    for heads, tokens in ((32, 1), (16, 4), (128, 4)):
        with pytest.raises(ValueError, match="must be on a GPU"):
            mla.get_mla_metadata(starts, starts, heads, tokens, out=out)


@pytest.mark.full
def test_which_operator_decodes_and_in_how_many_splits(mla, monkeypatch):
    """The operators are replaced, so this shows only what the Python layer asks of them."""
    calls = []
    monkeypatch.setattr(mla.attention, "_require_kernel", lambda *_, **__: None)
    for name, lse_place in (("mla_decode_stage1_asm_fwd", 13), ("mla_prefill_asm_fwd", 9)):
        monkeypatch.setattr(
            mla._C, name, lambda *a, n=name, i=lse_place: calls.append((n, a[i].shape[1]))
        )
    bf16, fp8 = torch.bfloat16, torch.float8_e4m3fn
    for dtype, heads, tokens in ((bf16, 128, 1), (bf16, 128, 2), (fp8, 16, 4), (fp8, 128, 2)):
        inputs = paged.paged_inputs([tokens], [33], heads, dtype)
        mla.mla_decode_fwd(o=torch.empty(tokens, heads, 512, dtype=bf16), **inputs)
    assert calls == [
        ("mla_decode_stage1_asm_fwd", 8),
        ("mla_prefill_asm_fwd", 1),
        ("mla_decode_stage1_asm_fwd", 1),
        ("mla_decode_stage1_asm_fwd", 1),
    ]
    assert (
        "pfl_bf16_a16w16_causal"
        in mla.find_kernel("gfx950", bf16, bf16, 128, 2, persistent=False).symbol
    )


@pytest.mark.full
@pytest.mark.parametrize(("tokens", "keys"), [(1, 32), (4, 33), (4, 35), (4, 4), (2, 70)])
def test_merging_splits_is_attention_and_ignores_those_that_a_token_cannot_see(mla, tokens, keys):
    q, k, v = torch.randn(tokens, 8), torch.randn(keys, 8), torch.randn(keys, 512)
    seen = torch.ones(tokens, keys, dtype=torch.bool).tril(keys - tokens)
    partial, lse = torch.empty(tokens, 3, 1, 512), torch.empty(tokens, 3, 1, 1)
    for split in range(3):  # they take turns, 16 keys at a time
        own = seen & (torch.arange(keys) // 16 % 3 == split)
        scores = (q @ k.T).masked_fill(~own, -torch.inf)
        partial[:, split, 0] = scores.softmax(1) @ v  # NaN where no key is seen
        lse[:, split, 0, 0] = scores.logsumexp(1).where(own.any(1), torch.nan)
    starts = torch.tensor([0, tokens]), torch.tensor([0, keys])
    merged = mla.attention.merge_splits(partial, lse, *starts, 16)
    torch.testing.assert_close(merged[:, 0], scaled_dot_product_attention(q, k, v, seen, scale=1))


@pytest.mark.full
def test_its_kernels_register_with_a_real_hip_runtime(wheel, tmp_path):
    import rattler

    prefix = SHARED_CACHE / "test-environments/hip-6.1"
    virtual = rattler.VirtualPackage.detect()
    records = asyncio.run(
        rattler.solve(["conda-forge"], ["hip-runtime-amd 6.1.0.*"], virtual_packages=virtual)
    )
    asyncio.run(rattler.install(records, prefix, show_progress=False))
    code = "import aiter_mla; print(open('/proc/self/maps').read())"
    maps = wheel.python(torch_hip_over(prefix / "lib/libamdhip64.so.6", tmp_path) + code)
    assert len({line.split()[-1] for line in maps.splitlines() if "libamdhip64" in line}) == 1


@pytest.mark.full
def test_the_patched_loader_raises_and_needs_no_variable(tmp_path):
    for kind in ("kernels", "patches"):
        ignored = shutil.ignore_patterns("binding", "python", "smoke")
        shutil.copytree(
            REPOSITORY / kind / "aiter_mla", tmp_path / kind / "aiter_mla", ignore=ignored
        )
    folder = tmp_path / "kernels/aiter_mla"
    text = re.sub(r"\[\[units.*\n.*\n|(?s:\[operators.*)", "", (folder / "kernel.toml").read_text())
    (folder / "kernel.toml").write_text(text.replace("aiter_mla._C", "loader"))
    (folder / "binding").mkdir()
    shutil.copy(PROBES / "stand_ins/aiter_loader.hip", folder / "binding")
    built = Wheel(build_tools.build(build_tools.load_recipe("aiter_mla", tmp_path)).wheel)
    code = """import loader
kernels = loader.kernel_tables['mla'].kernels('gfx950')
wrong = [('x', 'no.co'), ('x', kernels[0].path.name)]
for symbol, file in [(k.symbol, k.path.name) for k in kernels] + wrong:
    try:
        loader.load(symbol, '/mla/' + file)
    except RuntimeError as error:
        print(error)"""
    no_file, no_symbol = built.python(stand_in_runtime(tmp_path, 7) + code).splitlines()
    assert re.search(r"cannot load /.*/code_objects/gfx950/mla/no.co", no_file)
    assert "hipModuleGetFunction" in no_symbol
