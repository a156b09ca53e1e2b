"""The npu_sfa recipe without CANN or an NPU.

The binding is compiled against torch-npu's headers, and the op package is the one in vllm-ascend's
wheel. The project that would build it, and CANN's own libraries, are stand-ins: no kernel runs.
"""

import json
import os
import re
import struct
import zipfile

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

import build_tools
from build_tools._backends.ascend.rename import renamed_entries
from build_tools._sources.pypi import pypi_tree
from build_tools._sources.tree import Selection

from helpers import REPOSITORY, snapshot
from helpers.ascend import stand_in_libraries
from helpers.smoke import cases_of, smoke_module
from helpers.wheels import Wheel
from helpers.workspace import run_cli

inputs = smoke_module("npu_sfa", "attention")
reference = smoke_module("npu_sfa", "_reference").sparse_attention
PACKED = "npu_sfa/_C/op_package/vendors/custom_transformer"


@pytest.fixture(scope="module")
def plan():
    return build_tools.plan(build_tools.load_recipe("npu_sfa", REPOSITORY))


@pytest.fixture
def operator(wheel, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", "")
    return wheel.module("npu_sfa").sparse_flash_attention


@pytest.mark.parametrize(
    ("asked", "arch", "soc"),
    [
        ("Ascend910B3", "A2", "ascend910b"),
        ("ascend910_9382", "A3", "ascend910_93"),
        ("Ascend950PR_9599", "A5", "ascend950"),
    ],
)
def test_plan_has_the_full_commands(asked, arch, soc, monkeypatch):
    monkeypatch.setenv("SOC_VERSION", asked)
    plan = run_cli("-C", REPOSITORY, "plan", "npu_sfa", "--json").json
    configure, *rest = plan["op_package"]["commands"]
    assert (plan["archs"], plan["notes"]) == ([arch], [])
    assert {f"-DASCEND_COMPUTE_UNIT={soc}", "-DASCEND_OP_NAME=kw_sparse_flash_attention"} < set(
        configure
    )
    assert [command[1] for command in rest] == ["--build", "--install"]
    assert (
        '"-DCUSTOM_ASCEND_CANN_PACKAGE_PATH=$ASCEND_HOME_PATH"'
        in run_cli("-C", REPOSITORY, "plan", "npu_sfa").out
    )


def test_every_option_of_the_plan_is_one_that_the_archive_s_own_script_passes(plan):
    source, cache = plan.recipe.source, build_tools.Options().open_cache(build_tools.Reporter())
    tree = pypi_tree(
        source.pypi, source.version, source.sha256, Selection(("csrc/build.sh",), ()), cache
    )
    options = [w.partition("=")[0] for w in plan.op_package.commands[0] if w.startswith("-D")]
    assert [o for o in options if f"{o}=".encode() not in tree.read("csrc/build.sh")] == [
        "-DCMAKE_INSTALL_PREFIX"
    ]


def test_the_operator_has_no_name_that_torch_npu_calls(plan, torch_npu):
    """And the binding calls the functions by their new names."""
    entries = renamed_entries(plan.sources.fork, plan.op_package.operators)
    own = b"".join(e.content for path, e in entries.items() if "sparse_flash_attention/op_" in path)
    defined = set(re.findall(rb"(?m)^aclnnStatus (\w+)\(", own))
    binding = (REPOSITORY / "kernels/npu_sfa/binding/attention.cpp").read_bytes()
    assert defined == set(re.findall(rb'"(aclnn\w+)"', binding))
    theirs = set(re.findall(rb"aclnn\w*Sparse\w+", torch_npu.read("torch_npu/lib/libtorch_npu.so")))
    assert {name.replace(b"Kw", b"") for name in defined} <= theirs
    assert len(defined) == 2
    assert defined.isdisjoint(theirs)
    registered = rb"(?:OP_ADD|IMPL_OP_\w+|REGISTER_TILING_DATA_CLASS|TPL_ARGS_DECL)\((\w+)"
    assert {name[:22] for name in re.findall(registered, own)} == {b"KwSparseFlashAttention"}


def test_the_binding_links_to_nothing_of_cann_or_torch_s_cpp(wheel):
    assert (
        wheel.unstable_imports
        == [name for name in wheel.imports if "acl" in name or "npu" in name]
        == []
    )
    [operator] = wheel.record["operators"]
    assert operator["has_fake"]
    assert "int sparse_block_size, *, Tensor? block_table=None" in operator["schema"]
    [licence] = wheel.site.glob("*.dist-info/licenses/CANN*")
    assert licence.read_text().startswith("CANN Open Software License Agreement Version 2.0")
    assert run_cli("smoke", wheel.path).code == 3


def test_the_real_op_package_is_packed_whole(wheel, real_op_package):
    with zipfile.ZipFile(wheel.path) as archive:
        names = (name for name in wheel.names if name.startswith(PACKED))
        packed = {name.removeprefix(f"{PACKED}/"): archive.read(name) for name in names}
    del packed["seen.txt"]
    assert packed == snapshot(real_op_package)
    assert "libnnopbase.so" in wheel.record["declared_libraries"]
    # The tag of the wheel that it came from. Its library for the NPU's own CPU must not raise that.
    assert wheel.path.name.endswith("-manylinux_2_34_x86_64.whl")


def test_only_the_chosen_cann_is_seen(wheel, scene):
    [seen] = wheel.site.rglob("seen.txt")
    assert seen.read_text().splitlines()[:2] == [
        f"{scene.root}/chosen/compiler/bisheng",
        f"{scene.root}/chosen",
    ]
    assert f"{scene.root}/other" not in seen.read_text()


def test_a_package_with_no_kernel_for_an_arch_fails_the_build(wheel, scene):
    assert scene("--arch", "A2,A3", "--out", scene.root / "a3").refused(
        1, "no compiled kernel for ascend910_93 in sparse_flash_attention"
    )
    assert not (scene.root / "a3").exists()


@pytest.mark.parametrize("case", cases_of("npu_sfa"), ids=lambda case: case.name)
def test_argument_checks_raise_through_the_library(operator, case):
    given = case.inputs()
    with pytest.raises(ValueError, match=r"^query must be on an NPU, not on cpu"):
        operator(**given)
    wrong = {
        "sparse_block_size": [0, 3, 256],
        "layout_query": ["SBND"],
        "layout_kv": ["SBND"],
        "sparse_mode": [1],
    }
    wrong |= {name: [x.double(), x[None]] for name, x in given.items() if torch.is_tensor(x)}
    wrong["key_rope"].append(None)
    for name, values in wrong.items():
        for value in values:
            with pytest.raises(ValueError, match=rf"^{name} must (?!be on)"):
                operator(**given | {name: value})
    fake = operator(
        **{name: x.to("meta") if torch.is_tensor(x) else x for name, x in given.items()}
    )
    assert (fake.shape, fake.dtype) == (given["query"].shape, given["query"].dtype)


@pytest.mark.parametrize("block", [1, 2, 4, 8, 128])
def test_a_value_that_the_kernel_would_ignore_is_refused(operator, plan, block):
    tiling = "csrc/attention/sparse_flash_attention/op_host/sparse_flash_attention_tiling.cpp"
    rule = rb"sparseBlockSize <= (\d+)\).*\s+perfMode_ = SFAPerfMode::V_TEMPLATE_MODE"
    [largest_gathered] = re.findall(rule, plan.sources.fork.read(tiling))
    given = inputs.bsnd_inputs(block, 2, torch.bfloat16)
    given["key"][1, -1] = torch.nan  # past that sequence's end
    changed = given["key"].clone()
    changed[1, 7, 0, 9] += 1
    same_start = given["key"][:1].expand_as(changed)

    def error_with(value):
        with pytest.raises(ValueError, match="must") as raised:
            operator(**given | {"value": value})
        return str(raised.value)

    passed = "query must be on an NPU"
    expected = "value must equal key" if block <= int(largest_gathered) else passed
    assert [error_with(value)[: len(expected)] for value in (changed, same_start)] == [expected] * 2
    assert error_with(given["key"]).startswith(passed)
    assert error_with(given["key"].clone()).startswith(passed)


def test_the_real_op_package_hands_each_argument_to_cann_in_its_place(
    wheel, scene, real_op_package, tmp_path
):
    """The binding is rebuilt to take CPU tensors for an NPU's, and to call the unprefixed name."""
    source = scene.root / "kernels/npu_sfa/binding/attention.cpp"
    text = source.read_text()
    source.write_text(text.replace("is_privateuseone()", "is_cpu()").replace("aclnnKw", "aclnn"))
    try:
        assert scene("--out", tmp_path).code == 0
    finally:
        source.write_text(text)
    altered = Wheel(next(tmp_path.glob("*.whl")))
    cann = stand_in_libraries(real_op_package / "op_api/lib/libcust_opapi.so", tmp_path / "lib")
    given = inputs.paged_inputs(5)
    given["actual_seq_lengths_kv"] = torch.ones(4, dtype=torch.int32)[1:]
    torch.save(given, tmp_path / "given.pt")
    code = f"""import ctypes, os, torch, npu_sfa
given = torch.load({str(tmp_path / "given.pt")!r})
def call():
    try:
        npu_sfa.sparse_flash_attention(**given)
    except RuntimeError as error:
        print("error", str(error).partition("\\n")[0], flush=True)
call()
libraries = [ctypes.CDLL(path) for path in {cann!r}]
call()
os.environ["TILING_FAILS"] = "1"
call()
print("path", os.environ["ASCEND_CUSTOM_OPP_PATH"])"""
    without_cann, *lines = altered.python(code).splitlines()
    assert re.search(r"cannot be loaded: libnnopbase.so.*Source CANN's set_env.sh", without_cann)
    seen = dict(line.split(" ", 1) for line in lines)
    assert seen["launch0"] == "64 bytes on stream 5"
    assert "GetWorkspaceSize failed with status 161002" in seen["error"]
    assert seen["path"].split(os.pathsep)[0] == str(altered.site / PACKED)

    # The package's own description of the operator says which position has which name.
    info = json.loads(next(real_op_package.rglob("aic-*-ops-info.json")).read_text())[seen["type0"]]
    tensors = {info[key]["name"]: seen[key] for key in info if re.match("(in|out)put", key)}
    assert tensors == {
        "query": "27:7x128x512",
        "key": "27:24x128x1x512",
        "value": "27:24x128x1x512",
        "sparse_indices": "3:7x1x5",
        "block_table": "3:3x8",
        "actual_seq_lengths_query": "3:3",
        "actual_seq_lengths_kv": "3:3+1",
        "query_rope": "27:7x128x64",
        "key_rope": "27:24x128x1x64",
        "attention_out": "27:7x128x512",
        "softmax_max": "0:0",
        "softmax_sum": "0:0",
    }
    encodings = {
        "float": lambda value: struct.pack("<f", value),
        "int": lambda value: struct.pack("<q", int(value)),
        "bool": lambda value: bytes([value == "true"]),
        "str": lambda value: f"{value}\0".encode(),
    }
    for index, name in enumerate(info["attr"]["list"].split(",")):
        attribute = info[f"attr_{name}"]
        value = given.get(name, attribute.get("defaultValue"))
        assert seen[f"attribute{index}"] == encodings[attribute["type"]](value).hex(), name


def dense(query, query_rope, key, key_rope, scale, causal):
    heads, tokens = query.shape[1], len(query)
    queries = torch.cat([query, query_rope], -1).float().transpose(0, 1)
    keys = torch.cat([key, key_rope], -1).float().transpose(0, 1).expand(heads, -1, -1)
    mask = causal_lower_right(tokens, len(key)) if causal else None
    return scaled_dot_product_attention(
        queries, keys, keys[..., :512], mask, scale=scale
    ).transpose(0, 1)


@pytest.mark.parametrize("mode", [0, 3])
@pytest.mark.parametrize("block", [1, 16])
def test_reference_is_dense_attention_when_all_blocks_are_selected(block, mode):
    given = inputs.bsnd_inputs(block, 1, torch.bfloat16)
    given["sparse_indices"] = torch.randperm(640 // block).int().expand(2, 3, 1, -1)
    actual = reference(**given, sparse_mode=mode)
    for index, length in enumerate([640, 333]):
        keys = (given[name][index, :length] for name in ("key", "key_rope"))
        expected = dense(
            given["query"][index], given["query_rope"][index], *keys, 1 / 24, mode == 3
        )
        torch.testing.assert_close(actual[index], expected, atol=1e-4, rtol=1e-4)


def test_reference_over_a_paged_cache_is_dense_attention_too():
    given = inputs.paged_inputs(count=900)
    actual = reference(**given)
    for index, (rows, length) in enumerate(
        [(slice(0, 1), 900), (slice(1, 5), 130), (slice(5, 7), 300)]
    ):
        keys = (
            given[name][given["block_table"][index]].flatten(0, 1)[:length]
            for name in ("key", "key_rope")
        )
        expected = dense(given["query"][rows], given["query_rope"][rows], *keys, 1 / 24, True)
        torch.testing.assert_close(actual[rows], expected, atol=1e-4, rtol=1e-4)


def test_reference_attends_to_the_selected_keys_alone():
    given = inputs.bsnd_inputs(1, 3, torch.bfloat16)
    given["sparse_indices"] = torch.tensor([7, -1, 9], dtype=torch.int32).expand(2, 3, 1, 3)
    assert torch.equal(reference(**given), given["value"][:, 7:8].float().expand(2, 3, 16, 512))
