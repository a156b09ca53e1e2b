"""Operators with one planted fault each: the smoke test must name exactly that fault."""

from xml.etree import ElementTree

import pytest

from build_tools._selftest.junit import as_junit
from build_tools._selftest.table import as_table

from helpers.smoke import detail, verdicts
from helpers.workspace import run_cli

ON_THE_CPU = {
    "wrong": (["result"], "element [7] is"),
    "crashes": (["result"], "Segmentation fault"),
    "exits": (["result"], "exited with status 0"),
    "falls_back": (["result"], "never calls good"),
    "proves_nothing": (["result"], "proves nothing"),
    "drifting": (["repeat"], "against the first call"),
    "writes_input": (["read-only"], "writes its argument x"),
    "library_writes": (["read-only"], "TORCH_LIBRARY block to mark it `Tensor(a!)`"),
    "into_undeclared": (["read-only"], "list it in `aliases`"),
    "unfaked": (["fake", "compile"], "has no fake implementation"),
    "misfaked": (["fake"], "its fake as torch.float16"),
    "ignores_offset": (["unaligned"], "with x one element later"),
    "refuses_obscurely": (["unaligned"], "names neither it nor alignment"),
}
SOUND = ["good", "chatty", "refuses_offset", "drifting <waived>", "into_declared"]
SOUND += ["into_then_changed", "reuses", "reuses_nothing"]
ON_A_GPU = {
    "good": [],
    "wrong": ["result"],
    "crashes": ["result"],
    "writes_input": ["read-only"],
    "wrong_stream": ["stream", "graph"],
    "waits": ["graph"],
    "assumes_alignment": ["unaligned"],
}


@pytest.fixture(scope="module")
def faults(wheel_of):
    return wheel_of("faults", "faults").path


@pytest.fixture(scope="module")
def report(faults):
    import build_tools

    all_but_hangs = build_tools.SmokeOptions(case=["[!h]*"], compile_backend="aot_eager")
    return build_tools.smoke(faults, all_but_hangs)


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_fault_is_caught_by_its_own_check(report, name):
    checks, words = ON_THE_CPU[name]
    assert verdicts(report.as_json())[name] == ("failed", checks)
    assert words in detail(report.as_json(), name, checks[0])


@pytest.mark.parametrize("name", SOUND)
def test_correct_operator_passes_although_others_crash(report, name):
    assert verdicts(report.as_json())[name] == ("passed", [])


def test_what_cannot_run_is_not_run_and_says_why(report):
    cases = {case.case: case for case in report.runs[0].cases}
    assert cases["needs_the_feature"].status == cases["needs_a_package"].status == "not run"
    assert "without the feature 'spare'" in cases["needs_the_feature"].reason
    assert "a_package_that_nobody_has" in cases["needs_a_package"].checks[0].detail
    assert report.runs[0].operators_without_case == ("untested",)
    assert (report.status, report.exit_code) == ("failed", 1)


def test_table_shows_the_last_output_of_a_crash_as_text(report):
    table = as_table(report)
    assert "  | last words \\x1b[2J\n  | ::error::planted" in table
    assert "Extension modules" not in table
    assert table.count("a_package_that_nobody_has") == 1
    assert "repeat is waived for drifting <waived>: it counts its calls" in table
    assert "operators with no case: untested" in table
    assert "cpu on the CPU: 8 passed, 13 failed, 2 not run" in table


def test_junit_has_each_verdict(report):
    cases = {e.get("name"): e for e in ElementTree.fromstring(as_junit(report)).iter("testcase")}
    tags = {name: case[0].tag for name, case in cases.items()}
    assert tags == {
        **dict.fromkeys(ON_THE_CPU, "failure"),
        **dict.fromkeys(SOUND, "system-out"),
        **dict.fromkeys(["needs_the_feature", "needs_a_package", "untested"], "skipped"),
    }


def test_hang_is_one_failed_case(faults):
    run = run_cli("smoke", faults, "--case", "hangs", "--timeout", "2", "--json")
    assert (run.code, verdicts(run.json)) == (1, {"hangs": ("failed", ["result"])})
    assert "time limit" in detail(run.json, "hangs", "result")


def test_a_case_that_could_not_finish_keeps_the_run_from_passing(faults):
    chosen = ("--case", "good", "--case", "needs_a_package", "--compile-backend", "aot_eager")
    run = run_cli("smoke", faults, *chosen, "--json")
    assert (run.code, run.json["status"], run.json["ok"]) == (3, "not run", False)


def test_operators_that_return_an_argument_compile_under_inductor(faults):
    run = run_cli("smoke", faults, "--case", "reuses*", "--case", "into_[dt]*", "--json")
    assert run.code == 0, run.out
    assert len(verdicts(run.json)) == 4


@pytest.mark.gpu
def test_faults_on_a_gpu(wheel_of):
    run = run_cli("smoke", wheel_of("cuda_faults", "cuda_faults").path, "--json")
    assert run.code == 1
    assert {name: failed for name, (_, failed) in verdicts(run.json).items()} == ON_A_GPU
    assert verdicts(run.json)["good"][0] == "passed"
