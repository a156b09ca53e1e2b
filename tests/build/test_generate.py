"""`[[generate]]` in `plan`, `build`, `sdist` and `rebuild`."""

import tarfile

import pytest

import build_tools
from build_tools._commands.publish.sdist import planned_from_sdist

from helpers import snapshot

GENERATOR = """import sys
print("ran", file=open(sys.argv[1], "a"))
value = open("csrc/value.h").read().split()[-1]
open("csrc/answer.cpp", "w").write(f"// by {__file__}\\nint answer() {{ return {value}; }}\\n")
open("demo/table.py", "w").write(f"VALUE = {value}\\n")
"""
PATCH = "--- a/csrc/value.h\n+++ b/csrc/value.h\n@@ -1 +1 @@\n-// 6\n+// 7\n"


def generating(workspace, runs, **command):
    workspace.write_fork({"gen.py": GENERATOR, "csrc/value.h": "// 6\n", "csrc/answer.cpp": None})
    workspace.recipe(generate=[{"run": ["python", "gen.py", str(runs)], **command}])
    return workspace


def test_it_runs_after_the_patches_and_only_when_an_input_changes(workspace, tmp_path):
    runs = tmp_path / "runs"
    before = snapshot(generating(workspace, runs).fork)
    [step] = workspace.plan()["generated"]
    assert step["files"] == ["csrc/answer.cpp", "demo/table.py"]
    assert "csrc/answer.cpp" in [unit["source"] for unit in workspace.plan()["units"]]
    assert runs.read_text() == "ran\n"
    workspace.patch(PATCH)
    answer = build_tools.plan(workspace.load()).sources.read("csrc/answer.cpp")
    assert answer == b"// by ./gen.py\nint answer() { return 7; }\n"
    assert (runs.read_text(), snapshot(workspace.fork)) == ("ran\n" * 2, before)
    build_tools.plan(workspace.load(), build_tools.Options(reuse="none"))
    assert runs.read_text() == "ran\n" * 3


def test_an_sdist_has_the_output_and_runs_nothing(workspace, tmp_path):
    runs = tmp_path / "runs"
    recipe = generating(workspace, runs).load()
    with tarfile.open(build_tools.sdist(recipe)) as archive:
        archive.extractall(tmp_path, filter="data")
    options = build_tools.Options(cache=tmp_path / "empty")
    planned = planned_from_sdist(tmp_path / "demo-1.0", options, build_tools.Reporter())
    assert planned.plan.as_json() == build_tools.plan(recipe).as_json()
    assert runs.read_text() == "ran\n"


def test_words_and_variables_arrive_as_written(workspace, monkeypatch):
    monkeypatch.setenv("MINE", "secret")
    code = "import os, sys; print(sys.argv[1], *map(os.getenv, ['A', 'MINE']), file=open('x', 'w'))"
    run = ["python", "-c", code, "$HOME; `é` *"]
    workspace.recipe(generate=[{"run": run, "cwd": "demo", "env": {"A": "$(b)"}}])
    text = build_tools.plan(workspace.load()).sources.read("demo/x").decode()
    assert text == "$HOME; `é` * $(b) None\n"


@pytest.mark.parametrize(
    ("command", "code", "phrase"),
    [
        ({"run": "python gen.py"}, 2, "write each word as an item"),
        ({"run": []}, 2, "must name a program"),
        ({"run": "true", "cwd": ".."}, 2, "leaves the fork"),
        ({"run": "true", "cwd": "tools"}, 1, "has no folder tools"),
        ({"run": "no-such-program"}, 1, "Name its package in `requires`"),
        ({"run": ["sh", "-c", "echo no sizes; exit 3"]}, 1, "status 3\nno sizes"),
        ({"run": ["python", "-c", "import jinja2"]}, 1, "has jinja2 to its `requires`"),
        ({"run": ["ln", "-s", "csrc", "more"]}, 1, "made more, which is not a file"),
    ],
)
def test_bad_commands(workspace, command, code, phrase):
    workspace.recipe(generate=[command])
    assert workspace.run("plan").refused(code, "generate[0]", phrase)


@pytest.mark.full
def test_the_wheel_has_generated_code_and_is_rebuilt(warm, tmp_path):
    generating(warm, tmp_path / "runs", requires=["mako"]).patch(PATCH)
    wheel = warm.build()
    assert wheel.python("import demo.table as t, demo; print(demo.answer(), t.VALUE)") == "7 7"
    assert wheel.record["generated"] == warm.plan()["generated"]
    assert [patch["status"] for patch in wheel.record["patches"]] == ["applied"]
    [locked] = (t for n, t in build_tools.load_lock(warm.load()).toolchains.items() if "gen" in n)
    assert wheel.record["generate_packages"] == locked.packages
    assert warm.run("build", "--locked").code == 0
    assert build_tools.rebuild(wheel.path, source=str(warm.fork)).ok
    assert (tmp_path / "runs").read_text() == "ran\n" * 3  # also once without the patch
