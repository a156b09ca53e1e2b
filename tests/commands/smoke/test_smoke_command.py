"""`smoke` and `python -m PACKAGE.selftest`, as a user runs them."""

import json
import os
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest
import torch

from build_tools._wheel import archive

from helpers.smoke import verdicts
from helpers.wheels import output_of
from helpers.workspace import run_cli

QUICK = ("--compile-backend", "aot_eager")
CASE = """
from build_tools.cases import Case
CASES = [Case(name="answer", operators="{}", inputs=dict, reference=lambda: 42, tolerance=0)]
"""


@pytest.fixture
def example(wheel_of):
    return wheel_of("example", "demo_kernels")


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("no torch")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


def selftest(wheel, module, *options, cwd):
    """kernel-wheels itself is made unimportable, as on a machine that has only the wheel."""
    (cwd / "build_tools.py").write_text("raise ImportError('not installed')")
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join((str(cwd), str(wheel.site)))}
    command = [sys.executable, "-m", module, *options]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=variables)


def repacked(wheel, path, change):
    with zipfile.ZipFile(wheel.path) as source, zipfile.ZipFile(path, "w") as copy:
        for name, content in change({n: source.read(n) for n in source.namelist()}).items():
            copy.writestr(name, content)
    return path


def with_cases(wheel, folder, text):
    name = "demo_kernels/_C/selftest/cases/cases.py"
    return repacked(wheel, folder / "changed.whl", lambda members: members | {name: text})


def test_example_passes_every_check(example, tmp_path):
    run = run_cli("smoke", example.path, "--json", "--junit", tmp_path / "new/smoke.xml")
    assert (run.code, run.json["ok"]) == (0, True), run.out
    [found] = run.json["runs"]
    assert (found["torch"], found["operators_without_case"]) == (torch.__version__, [])
    names = ["result", "read-only", "fake", "repeat", "compile", "unaligned"]
    assert [[(c["name"], c["status"]) for c in case["checks"]] for case in found["cases"]] == [
        [(name, "passed") for name in names]
    ] * 3
    [suite] = ElementTree.parse(tmp_path / "new/smoke.xml").getroot()
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("3", "0", "0")


def test_selftest_needs_only_the_wheel_and_torch(example, tmp_path):
    result = selftest(example, "demo_kernels.selftest", *QUICK, "--json", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(verdicts(json.loads(result.stdout))) == 3


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_nothing_is_run(wheel_of, tmp_path):
    wheel = wheel_of("example_cuda", "demo_kernels_cuda")
    run = run_cli("smoke", wheel.path)
    own = selftest(wheel, "demo_kernels.selftest", cwd=tmp_path)
    for code, text in ((run.code, run.out), (own.returncode, own.stdout)):
        assert code == 3
        assert "sm_90a: 0 passed, 0 failed, 3 not run" in text
        assert text.strip().endswith(f"demo-kernels-cuda {wheel.record['version']}: not run")


def test_an_interpreter_without_torch_does_not_pass(example, bare_python):
    pythons = ("--python", sys.executable, "--python", bare_python)
    run = run_cli("smoke", example.path, *pythons, "--case", "add_scaled", *QUICK, "--json")
    assert run.code == 3
    assert [found["status"] for found in run.json["runs"]] == ["passed", "not run"]
    assert "it has no torch" in run.json["runs"][1]["problem"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CASE.format("rms_nrom"), "names the operator 'rms_nrom'"),
        (CASE.format("rms_norm") + "CASES += [Case(**vars(CASES[0]))]", "two cases are named"),
        ("cases = []", "must define CASES"),
        ("\n1 / 0", "ZeroDivisionError (cases.py, line 2)"),
    ],
)
def test_cases_that_do_not_load_fail_the_wheel(example, tmp_path, text, words):
    run = run_cli("smoke", with_cases(example, tmp_path, text))
    assert run.code == 1
    assert words in run.out


def test_a_wheel_without_cases_does_not_pass(example, tmp_path):
    run = run_cli("smoke", with_cases(example, tmp_path, "CASES = []"))
    assert run.code == 3
    assert "operators with no case: rms_norm, add_scaled_" in run.out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--case", "rms_nrom"], "The nearest is 'rms_norm'"),
        (["--arch", "sm_90a"], "the wheel has no sm_90a"),
        (["--python", "/no/such/python"], "neither a program nor a virtual environment"),
        (["--timeout", "nan"], "positive number"),
        (["--threshold", "3"], "needs --compare"),
        (["--compare", "missing.whl"], "there is no wheel at missing.whl"),
        (["--junit", "/"], "is a folder"),
    ],
)
def test_bad_option(example, options, words):
    assert run_cli("smoke", example.path, *options).refused(2, words)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: {"other/__init__.py": ""}, "was not built by kernel-wheels"),
        (lambda m: m | {"../outside.py": ""}, "points outside the wheel"),
        (lambda m: m | {"demo_kernels/_C/kernel-wheels.json": "[]"}, "is damaged"),
        (lambda m: m | {"demo_kernels/_C/kernel-wheels.json": '{"format": 9}'}, "Upgrade"),
    ],
)
def test_bad_wheel(example, tmp_path, change, words):
    assert run_cli("smoke", repacked(example, tmp_path / "a.whl", change)).refused(2, words)


def test_a_truncated_or_too_large_wheel_is_refused(example, tmp_path, monkeypatch):
    (tmp_path / "a.whl").write_bytes(example.path.read_bytes()[:5000])
    assert run_cli("smoke", tmp_path / "a.whl").refused(2, "is damaged or is not a wheel")
    monkeypatch.setattr(archive, "MAX_MEMBERS", 3)
    assert run_cli("smoke", example.path).refused(2, "more than the limit")


@pytest.mark.parametrize(
    ("files", "wheel", "words"),
    [
        ({"smoke/a.py": "def f(:"}, {}, "a.py is not valid Python 3.10"),
        ({"fakes.py": "type X = int"}, {}, "fakes.py is not valid Python 3.10"),
        ({}, {"smoke": "cases"}, "wheel.smoke"),
        ({}, {"fakes": "meta.py"}, "wheel.fakes"),
    ],
)
def test_mistakes_in_recipe_python_are_reported_before_compiling(workspace, files, wheel, words):
    workspace.recipe(wheel=wheel)
    workspace.write({f"kernels/demo/{name}": text for name, text in files.items()})
    assert workspace.run("plan").refused(2, words)


def test_cases_saved_on_windows_work_and_a_missing_fake_is_named(warm):
    windows = CASE.format("answer").replace("\n", "\r\n").encode("utf-16")
    warm.write({"kernels/demo/smoke/a.py": windows, "kernels/demo/fakes.py": "def anwser(): ..."})
    wheel = warm.build()
    assert "It defines anwser. Did you mean 'answer'?" in warm.last.err
    run = run_cli("smoke", wheel.path, *QUICK, "--json")
    checks = {c["name"]: c["status"] for c in run.json["runs"][0]["cases"][0]["checks"]}
    assert (checks["result"], checks["fake"]) == ("passed", "failed")


@pytest.mark.gpu
def test_example_passes_on_a_gpu(wheel_of, tmp_path):
    wheel = wheel_of("example_cuda", "demo_kernels_cuda")
    result = selftest(wheel, "demo_kernels.selftest", "--json", cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    assert len(verdicts(json.loads(result.stdout))) == 3
