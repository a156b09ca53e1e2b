"""A bump like FlashMLA's V4.1, on a small fork that the workspace holds as a submodule.

Its units are host code, so that the wheel can run here; one kernel carries the archs.
"""

import shutil

import pytest
import tomlkit

from helpers import REPOSITORY, snapshot
from helpers.bump import Pinned, statuses
from helpers.git import Repository
from helpers.released import has_released_keys

FORK = REPOSITORY / "tests/forks/attention"
NEW_MACRO = {"key": "library.defines", "line": '"ATTENTION_LIBTORCH_ONLY",', "action": "add"}
RECIPE = """\
# Our fork of attention.
format = 1

[wheel]
name = "attention"
version = "1.0"
packages = ["attention"]

[source]
git = "{url}"
submodule = true
commit = "{commit}" # moved by bump

[library]
module = "attention._C"
backend = "{backend}"
archs = {archs}
include = [
  "csrc", # the fork's own
  "csrc/cutlass/include",
]

[[units]]
sources = ["csrc/api/api.cpp"]

# One for each number of heads.
[[units]]
sources = ["csrc/sm100/instantiations/*.c*"]

[operators.decode]
arguments = ["length", "heads"]
"""


def make_scene(workspace, tmp_path, backend):
    scene = Pinned(workspace, tmp_path / "remote")
    cutlass = Repository(tmp_path / "cutlass")
    scene.cutlass = cutlass.commit(
        {"include/cutlass/tile.h": "namespace cutlass { constexpr int kTileRows = 48; }\n"}
    )
    remote = scene.remote
    gone = dict.fromkeys(["csrc/api.cpp", "csrc/answer.cpp", "demo/__init__.py"])
    kernel = {"csrc/sm100/instantiations/idle.cu": "__global__ void idle() {}\n"}
    remote.commit(gone | snapshot(FORK / "before") | (kernel if backend == "cuda" else {}))
    scene.old = remote.add_submodule(cutlass, "csrc/cutlass")
    tiles, workaround = "csrc/sm100/tiles.inl", "csrc/sm100/workaround.h"
    rounded = (
        (remote.path / tiles).read_text().replace("rows /", "(rows + cutlass::kTileRows - 1) /")
    )
    scene.patch({tiles: rounded}, "0001-round-up.patch", "Count a partial tile\n\n")
    scene.patch({workaround: "constexpr bool kAvoidWideLoads = true;\n"}, "0002-narrow-loads.patch")
    archs = '["sm_100f"]' if backend == "cuda" else "[]"
    text = RECIPE.format(url=remote.path, commit=scene.old, backend=backend, archs=archs)
    workspace.recipe_path.write_text(text)
    scene.as_repository().add_submodule(remote, "kernels/demo/upstream")

    (remote.path / "csrc/kernels").mkdir()
    shutil.move(remote.path / "csrc/sm100", remote.path / "csrc/kernels/sm100")
    remote.commit({"csrc/kernels/sm100/workaround.h": None}, "Move the kernels")
    scene.new = remote.commit({"csrc/api/decode.h": None} | snapshot(FORK / "after"), "V4.1")
    remote.git("tag", "-a", "v4.1", "-m", "V4.1")
    return scene


def test_one_command_reports_each_change(workspace, tmp_path):
    scene = make_scene(workspace, tmp_path, "cuda")
    before = scene.state()
    report = scene.bump(pin="v4.1", code=1)
    assert scene.state() == before
    assert [failure["fixes"] for failure in report["failed_checks"]] == [[NEW_MACRO]]
    assert (report["old"], report["new"]) == (scene.old, scene.new)
    assert [commit["subject"] for commit in report["commits"]] == ["V4.1", "Move the kernels"]
    kernels = ["instantiations/heads64.cpp", "instantiations/idle.cu", "tiles.h", "tiles.inl"]
    assert {move["from"]: move["to"] for move in report["sources"]["moved"]} == {
        "csrc/api/decode.h": "csrc/api/decode.cpp",
        **{f"csrc/sm100/{name}": f"csrc/kernels/sm100/{name}" for name in kernels},
    }
    assert report["sources"]["added"] == ["csrc/kernels/sm100/instantiations/heads128.cpp"]
    assert report["sources"]["removed"] == ["csrc/sm100/workaround.h"]
    assert report["units"]["added"] == ["csrc/api/decode.cpp", *report["sources"]["added"]]
    assert statuses(report) == {
        "0001-round-up.patch": "rebased",
        "0002-narrow-loads.patch": "target-gone",
    }
    assert [(pin["old"], pin["new"]) for pin in report["nested"]] == [(scene.cutlass,) * 2]
    assert report["archs"]["missing"] == ["sm_100a", "sm_103a"]
    assert report["defines"]["missing"] == ["ATTENTION_LIBTORCH_ONLY"]

    text = scene.run("--pin", "v4.1", "--dry-run").out
    for line in (
        f"csrc/cutlass stays at {scene.cutlass[:12]}",
        "moved csrc/sm100/ to csrc/kernels/sm100/ (4 files)",
        "would be retired to patches/demo/retired/",
        "to decode(int64_t tokens, int64_t heads, bool causal) -> int64_t",
        "covers sm_100a, sm_103a only with family code",
        "ATTENTION_LIBTORCH_ONLY is a new switch, in csrc/api/decode.cpp",
        'csrc/api/decode.cpp:10 prints: printf("decode of',
    ):
        assert line in text


@pytest.mark.full
def test_the_wheel_builds_and_runs_once_the_new_macro_is_added(warm, tmp_path):
    scene = make_scene(warm, tmp_path, "cpu")
    line = f"defines = [{NEW_MACRO['line']}]\ninclude = ["
    warm.recipe_path.write_text(warm.recipe_path.read_text().replace("include = [", line))
    assert warm.build().python("import attention; print(attention.decode(1, 64))") == "2"
    scene.repository.commit({".gitignore": "wheels\n"})

    report = scene.bump("--verify", "--commit", pin="v4.1")

    assert scene.repository.git("status", "--porcelain") == ""
    assert report["commit"] == scene.repository.head
    assert has_released_keys("compiling", "bump --verify", report)
    assert scene.gitlink == warm.load().source.commit == scene.new
    assert tomlkit.parse(warm.lock_path.read_text())["source"]["commit"] == scene.new
    for comment in ("# Our fork", "# moved by bump", '"csrc", # the fork\'s own', "# One for each"):
        assert comment in warm.recipe_path.read_text()
    call = "import attention; print(attention.decode(length=2, heads=128, causal=False))"
    assert "6" in warm.build("--locked").python(call).splitlines()


@pytest.mark.full
def test_verify_finds_the_device_code(warm, tmp_path):
    scene = make_scene(warm, tmp_path, "cuda")
    options = ("--verify", "--force", "--dry-run", "--arch", "100f,103a,80+PTX")
    report = scene.bump(*options, pin="v4.1")
    assert report["verified"]["archs"] == ["sm_80", "sm_100f", "sm_103a", "compute_80"]
