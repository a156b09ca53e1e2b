"""The aiter_mla recipe: compiled and audited. No kernel runs."""

import asyncio
import re
import shutil

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

import build_tools
from build_tools._build.kernel_tables import check_tables

from helpers import REPOSITORY, SHARED_CACHE
from helpers.rocm import stand_in_runtime, torch_hip_over
from helpers.smoke import cases_of, smoke_module
from helpers.wheels import PROBES, Wheel
from helpers.workspace import run_cli

paged = smoke_module("aiter_mla", "_paged")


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


def test_the_lock_is_current_and_every_operator_has_a_case(plan):
    lock = build_tools.load_lock(plan.recipe)
    assert {p.name: p.sha256 for p in plan.patches if p.status == "applied"} == lock.patches
    covered = {name for case in cases_of("aiter_mla") for name in case.operator_names}
    assert covered == {re.search(r"::(\w+)", schema)[1] for schema in lock.operators["default"]}


def test_reference_agrees_with_torch_s_attention():
    given = paged.paged_inputs([3, 2], [9, 40], heads=16)
    actual = paged.attention(**given)
    for rows, pages in ((slice(0, 3), slice(0, 9)), (slice(3, 5), slice(9, 49))):
        keys = given["kv_buffer"][given["kv_indices"][pages], 0, 0].float().expand(16, -1, -1)
        queries = given["q"][rows].float().transpose(0, 1)
        mask = causal_lower_right(queries.shape[1], keys.shape[1])
        expected = scaled_dot_product_attention(queries, keys, keys[..., :512], mask)
        torch.testing.assert_close(actual[rows], expected.transpose(0, 1), atol=1e-4, rtol=1e-4)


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


@pytest.mark.full
def test_argument_checks_raise_through_the_library(mla):
    given = paged.paged_inputs([1, 1], [5, 9], heads=16)
    arguments = {
        "Q": given["q"],
        "KV": given["kv_buffer"],
        **{name: given[name] for name in ("qo_indptr", "kv_indptr", "kv_last_page_lens")},
        "kv_page_indices": given["kv_indices"],
        "splitData": torch.empty(2, 2, 16, 512),
        "splitLse": torch.empty(2, 2, 16, 1),
    }
    work = dict.fromkeys(["work_meta_data", "work_indptr", "work_info_set"])
    decode = {
        "num_kv_splits_indptr": given["qo_indptr"],
        "output": torch.empty(2, 16, 512).bfloat16(),
    }
    calls = [
        (mla._C.mla_prefill_asm_fwd, arguments, {}),
        (mla._C.mla_decode_stage1_asm_fwd, arguments | decode, work),
    ]
    for operator, tensors, rest in calls:
        rest = rest | {"max_seqlen_q": 1, "softmax_scale": 1.0}
        with pytest.raises(ValueError, match=r"^Q must be on a GPU"):
            operator(**tensors, **rest)
        for name, tensor in tensors.items():
            for spoilt in (tensor.double(), tensor[None]):
                with pytest.raises(ValueError, match=rf"^{name} must (have|be BF)"):
                    operator(**tensors | {name: spoilt}, **rest)


@pytest.mark.full
def test_merging_splits_is_attention_and_ignores_unwritten_ones(mla):
    from aiter_mla.attention import merge_splits

    scores, values = torch.randn(32), torch.randn(32, 512)
    parts = [
        (s.softmax(0) @ v, s.logsumexp(0))
        for s, v in zip(scores.split(16), values.split(16), strict=True)
    ]
    partial, lse = torch.full((1, 3, 1, 512), torch.nan), torch.full((1, 3, 1, 1), torch.nan)
    for index, (part, total) in enumerate(parts):
        partial[0, index], lse[0, index] = part, total
    merged = merge_splits(partial, lse, torch.tensor([0, 1]), torch.tensor([0, 32]), 16)
    torch.testing.assert_close(merged[0, 0], scores.softmax(0) @ values)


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
