"""Bumps between releases on the package index."""

import difflib

import build_tools

from helpers import REPOSITORY
from helpers.bump import statuses

ASCEND = "8df042cfaae06fab993bff5f38bb45097634c3f398b2cf74e068347abdddb344"
CONV = "9b7d8ec8d07e3590a1dfa010e4e87d1442635c3f96d665a3c1ce3025d8cc4b84"
CUTLASS = "013147221a63500205da233ae02e6262463917f3fe39cb09efbca37bfd1c39f9"


def bump(workspace, pin):
    run = workspace.run("bump", "--pin", pin, "--json")
    assert run.code == 0, run.out + run.err
    return run.json


def test_vllm_ascend_s_operator_is_followed_to_its_new_folder(workspace):
    old, new = "csrc/sparse_flash_attention", "csrc/attention/sparse_flash_attention"
    workspace.recipe(
        wheel={"packages": []},
        source={"pypi": "vllm-ascend", "version": "0.18.0", "sha256": ASCEND, "only": [old]},
        library={"backend": "ascend", "archs": ["A2"], "include": [f"{old}/op_host"]},
        units=[{"sources": [f"{old}/op_kernel/*.cpp"], "language": "device"}],
    )
    report = bump(workspace, "0.23.0.post1")
    recipe = workspace.load()
    assert (recipe.source.only, recipe.library.include) == ((new,), (f"{new}/op_host",))
    kernel = "op_kernel/sparse_flash_attention.cpp"
    assert report["units"]["moved"] == [{"from": f"{old}/{kernel}", "to": f"{new}/{kernel}"}]
    assert [unit["source"] for unit in workspace.plan()["units"]] == [f"{new}/{kernel}"]


def test_causal_conv1d_carries_a_patch_across(workspace):

    workspace.recipe(
        wheel={"packages": ["causal_conv1d"]},
        source={"pypi": "causal-conv1d", "version": "1.5.2", "sha256": CONV},
        library={"backend": "cuda", "archs": ["90a"], "module": "causal_conv1d_cuda"},
        units=[{"sources": ["csrc/*.cpp", "csrc/*.cu"]}],
    )
    path, message = "csrc/causal_conv1d.cpp", 'width between 2 and 4"'

    def with_width(text):
        return text.replace(message, message + ', ", not ", width')

    text = workspace.fetch().read(path).decode()
    lines = (side.splitlines(keepends=True) for side in (text, with_width(text)))
    workspace.patch("".join(difflib.unified_diff(*lines, f"a/{path}", f"b/{path}")))
    assert statuses(bump(workspace, "1.7.0")) == {"0001-change.patch": "rebased"}
    built = build_tools.plan(workspace.load()).sources.read(path).decode()
    assert built == with_width(workspace.fetch().read(path).decode())


def test_cutlass_no_longer_needs_the_sm103_patch(workspace):
    root = "cutlass_library/source"
    workspace.recipe(
        wheel={"packages": []},
        source={
            "pypi": "nvidia-cutlass",
            "version": "3.8.0.0",
            "sha256": CUTLASS,
            "only": [f"{root}/include"],
        },
        library={"backend": "cuda", "archs": ["103a"], "include": [f"{root}/include"]},
        units=[],
    )
    workspace.write({"kernels/demo/binding/use.cu": "#include <cutlass/arch/config.h>\n"})
    [shipped] = (REPOSITORY / "patches/flashmla").glob("*sm103*")
    workspace.patch(shipped.read_text().replace("csrc/3rdparty/cutlass", root), "sm103.patch")
    assert statuses(workspace.plan()) == {"sm103.patch": "applied"}
    assert statuses(bump(workspace, "4.2")) == {"sm103.patch": "not-needed"}
