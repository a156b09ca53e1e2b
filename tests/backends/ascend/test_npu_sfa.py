"""The npu_sfa recipe without CANN.

The real binding is compiled against torch-npu's real headers. CANN and the fork's project are
stand-ins, so these tests cover only our side: no Ascend code is compiled or run.
"""

import os
import shutil

import pytest
import tomlkit
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

from helpers import REPOSITORY, snapshot, write_files
from helpers.smoke import cases_of, smoke_module
from helpers.wheels import PROBES, Wheel, output_of, skip_optimizing_the_bridge
from helpers.workspace import run_cli

inputs = smoke_module("npu_sfa", "attention")
reference = smoke_module("npu_sfa", "_reference").sparse_attention


def stand_in_cann(root, script='export PATH="$ASCEND_HOME_PATH/compiler:$PATH"; false'):
    write_files(root, {"bin/setenv.bash": script, "opp/version.info": "", "compiler/bisheng": ""})
    (root / "compiler/bisheng").chmod(0o755)
    return root


@pytest.fixture
def no_cann(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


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
    assert plan["archs"] == [arch]
    assert {f"-DASCEND_COMPUTE_UNIT={soc}", "-DASCEND_OP_NAME=sparse_flash_attention"} < set(
        configure
    )
    assert [command[1] for command in rest] == ["--build", "--install"]
    assert any("does not declare ascend950" in note for note in plan["notes"]) == (arch == "A5")
    assert (
        '"-DCUSTOM_ASCEND_CANN_PACKAGE_PATH=$ASCEND_HOME_PATH"'
        in run_cli("-C", REPOSITORY, "plan", "npu_sfa").out
    )


def test_every_option_of_the_plan_is_one_that_the_archive_s_own_script_passes():
    import build_tools
    from build_tools._sources.pypi import pypi_tree
    from build_tools._sources.tree import Selection

    recipe = build_tools.load_recipe("npu_sfa", REPOSITORY)
    source, cache = recipe.source, build_tools.Options().open_cache(build_tools.Reporter())
    tree = pypi_tree(
        source.pypi, source.version, source.sha256, Selection(("csrc/build.sh",), ()), cache
    )
    options = [
        word.partition("=")[0]
        for word in build_tools.plan(recipe).op_package.commands[0]
        if word.startswith("-D")
    ]
    assert [o for o in options if f"{o}=".encode() not in tree.read("csrc/build.sh")] == [
        "-DCMAKE_INSTALL_PREFIX"
    ]


def test_without_cann_no_wheel_is_written(tmp_path, no_cann, monkeypatch):
    def build():
        return run_cli("-C", REPOSITORY, "build", "npu_sfa", "--out", tmp_path / "out")

    assert build().refused(3, "no CANN", "Install", "ASCEND_HOME_PATH")
    stand_in_cann(tmp_path / "Ascend/ascend-toolkit/latest")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert build().refused(3, "holds no CANN")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(stand_in_cann(tmp_path / "runtime", script="")))
    assert build().refused(3, "bisheng")
    other = f"export ASCEND_OPP_PATH={tmp_path}/runtime/opp"
    monkeypatch.setenv("ASCEND_HOME_PATH", str(stand_in_cann(tmp_path / "mixed", other)))
    assert build().refused(3, "must not be mixed")
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The real recipe's own files over a fake project, with two CANNs on the machine."""
    root = tmp_path_factory.mktemp("ascend")
    folder = shutil.copytree(REPOSITORY / "kernels/npu_sfa", root / "kernels/npu_sfa")
    recipe = tomlkit.parse((folder / "kernel.toml").read_text())
    recipe["source"] = {"path": "../../fork"}
    write_files(folder, {"kernel.toml": tomlkit.dumps(recipe)})
    definition = {"sparse_flash_attention/op_host/def.cpp": '"ascend910b" "ascend910_93"'}
    write_files(root / "fork/csrc", snapshot(PROBES / "stand_ins/cann_project") | definition)
    chosen, other = stand_in_cann(root / "chosen"), stand_in_cann(root / "other")

    def build(*options):
        with pytest.MonkeyPatch.context() as patch:
            skip_optimizing_the_bridge(patch)
            patch.setenv("ASCEND_HOME_PATH", str(chosen))
            patch.setenv("ASCEND_OPP_PATH", str(other / "opp"))
            patch.setenv("PATH", f"{other}/compiler:{os.environ['PATH']}")
            return run_cli("-C", root, "build", "npu_sfa", *options)

    build.root = root
    return build


@pytest.fixture(scope="module")
def wheel(scene):
    run = scene("--out", scene.root / "real")
    assert run.code == 0, run.err
    return Wheel(next(scene.root.glob("real/*.whl")))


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


def test_only_the_chosen_cann_is_seen(wheel, scene):
    [seen] = wheel.site.rglob("seen.txt")
    assert seen.read_text().splitlines()[:2] == [
        f"{scene.root}/chosen/compiler/bisheng",
        f"{scene.root}/chosen",
    ]
    assert f"{scene.root}/other" not in seen.read_text()


def test_a_package_with_no_kernel_for_an_arch_fails_the_build(wheel, scene):
    assert scene("--arch", "A2,A5", "--out", scene.root / "a5").refused(
        1, "no compiled kernel for ascend950"
    )
    assert not (scene.root / "a5").exists()


@pytest.mark.parametrize("case", cases_of("npu_sfa"), ids=lambda case: case.name)
def test_argument_checks_raise_through_the_library(wheel, case, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", "")
    operator, given = wheel.module("npu_sfa").sparse_flash_attention, case.inputs()
    with pytest.raises(ValueError, match=r"^query must be on an NPU, not on cpu"):
        operator(**given)
    wrong = {
        "sparse_block_size": [0],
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


def test_the_call_reaches_the_op_package_in_the_operator_s_order(wheel, scene, tmp_path):
    """The binding is rebuilt to take CPU tensors for an NPU's."""
    source = scene.root / "kernels/npu_sfa/binding/attention.cpp"
    source.write_text(source.read_text().replace("is_privateuseone()", "is_cpu()"))
    assert scene("--out", tmp_path).code == 0
    altered = Wheel(next(tmp_path.glob("*.whl")))
    [base] = altered.site.rglob("libnnopbase.so")
    torch_npu = tmp_path / "libtorch_npu.so"
    output_of("g++", "-shared", "-Wl,-soname,libtorch_npu.so,--no-as-needed", base, "-o", torch_npu)
    given = inputs.paged_inputs(5)
    given["actual_seq_lengths_kv"] = torch.ones(4, dtype=torch.int32)[1:]
    torch.save(given, tmp_path / "given.pt")
    code = f"""import ctypes, os, torch, npu_sfa
ctypes.CDLL({str(base)!r}), ctypes.CDLL({str(torch_npu)!r})
given = torch.load({str(tmp_path / "given.pt")!r})
npu_sfa.sparse_flash_attention(**given)
print(os.environ['ASCEND_CUSTOM_OPP_PATH'], flush=True)
try:
    npu_sfa.sparse_flash_attention(**given | {{'scale_value': -1.0}})
except RuntimeError as error:
    print(error, flush=True)"""
    described, launched, variable, *rest = altered.python(code).splitlines()
    tensors = "27:7x128x512 27:24x128x1x512 27:24x128x1x512 3:7x1x5 3:3x8 3:3 3:3+1"
    assert described == f"{tensors} 27:7x128x64 27:24x128x1x64 27:7x128x512 0.042 1 TND PA_BSND 3"
    assert launched == "launched with 64 bytes on 0x5"
    assert variable.split(":")[0] == str(base.parents[1])
    assert "GetWorkspaceSize failed with status 161002" in "".join(rest)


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
