"""sccache, and the cache of finished wheels."""

import contextlib
import json
import shutil

import psutil
import pytest

import build_tools

from helpers.workspace import ANSWER, Workspace

CALL = "import demo; print(demo.answer())"


def built(workspace, *options):
    workspace.build(*options)
    return workspace.last.json["wheels"][0]


def test_a_cached_wheel_is_reused_only_if_every_input_is_the_same(warm, tmp_path, cache):
    warm.write_fork({"csrc/answer.cpp": ANSWER.replace("42", "4200")})
    first = built(warm)
    elsewhere = Workspace(tmp_path / "elsewhere")
    shutil.copytree(warm.fork, elsewhere.fork, dirs_exist_ok=True)
    taken = built(elsewhere)
    assert (taken["timings"], taken["sha256"]) == (None, first["sha256"])
    assert elsewhere.lock_path.read_text() == warm.lock_path.read_text()

    for kept in cache.glob("wheels/*/demo-*.whl"):
        kept.write_bytes(kept.read_bytes()[:-1])
    again = built(warm)
    assert (again["timings"]["steps"], again["sha256"]) == ([], first["sha256"])
    warm.write({"kernels/demo/python/more.py": ""})
    assert "more.py" in warm.build().names


def test_a_build_continues_if_sccache_dies_and_leaves_no_server(warm, monkeypatch):
    class Saboteur(build_tools.Reporter):
        def progress(self, progress):
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    if child.name() == "sccache" and "SCCACHE_START_SERVER" in child.environ():
                        killed.append(child.kill())

    warm.build("--reuse", "objects")
    assert not [c for c in psutil.Process().children(recursive=True) if c.name() == "sccache"]
    killed = []
    warm.write_fork({f"csrc/{name}.cpp": f"int {name}_unseen;" for name in "xyz"})
    result = build_tools.build(warm.load(), jobs=1, reporter=Saboteur())
    assert (killed, result.audit.ok) == ([None], True)

    monkeypatch.setenv("KERNEL_WHEELS_SCCACHE", "false")
    warm.write_fork({"csrc/answer.cpp": ANSWER.replace("42", "44")})
    assert warm.build().python(CALL) == "44"
    assert "nothing is cached" in warm.last.err


def test_timeline(warm):
    warm.write_fork({"csrc/a b.cpp": "#include <torch/extension.h>\nint timed;"})
    result = built(warm, "--timings")
    steps = {step["title"]: step for step in result["timings"]["steps"]}
    assert steps["csrc/a b.cpp"]["peak_gb"] > 0.02
    assert [step["seconds"] for step in steps.values() if step["critical"]] == [
        max(step["seconds"] for step in steps.values())
    ]
    [page] = warm.root.glob("wheels/*.timings.html")
    assert str(page) == result["timeline"]
    assert ">a b.cpp" in page.read_text()
    database = warm.last.json["wheels"][0]["log"].replace(
        "build.log", "objects/compile_commands.json"
    )
    with open(database) as file:  # noqa: PTH123
        assert len(json.load(file)) == 3


@pytest.mark.parametrize("value", ["all", ""])
def test_unknown_reuse(workspace, value):
    with pytest.raises(build_tools.InputError, match="--reuse: "):
        build_tools.build(workspace.load(), build_tools.Options(reuse=value))
