"""`smoke --compare`. No test depends on how long anything takes."""

import pytest

from build_tools._commands.smoke.compare import timing_of

from helpers.released import has_released_keys
from helpers.workspace import run_cli

ONE_CASE = ("--case", "add_scaled", "--compile-backend", "aot_eager")


@pytest.mark.parametrize(
    ("factor", "threshold", "status"),
    [(1.05, 3, "failed"), (1.05, 6, "passed"), (1.02, 3, "passed"), (0.5, 0, "passed")],
)
def test_threshold(factor, threshold, status):
    old = [1e-5, 1.1e-5, 0.9e-5]
    timing = timing_of("case", "cpu", old, [factor * time for time in old], threshold)
    assert (timing.status, timing.ratio) == (status, pytest.approx(factor))
    assert timing.old_microseconds == pytest.approx(10)


def test_a_drifting_clock_and_a_few_stalls_decide_nothing():
    old = [1 + 0.1 * turn for turn in range(24)]
    stalled = [time * (9 if turn % 5 == 0 else 1) for turn, time in enumerate(old)]
    assert timing_of("case", "cpu", old, stalled, 3).status == "passed"
    assert timing_of("case", "cpu", stalled, [1.05 * time for time in old], 3).status == "failed"


def test_both_wheels_are_timed(wheel_of):
    wheel = wheel_of("example", "demo_kernels").path
    run = run_cli("smoke", wheel, "--compare", wheel, "--threshold", "1e9", *ONE_CASE, "--json")
    [timing] = run.json["runs"][0]["timings"]
    assert (run.code, timing["case"], timing["status"]) == (0, "add_scaled", "passed")
    assert min(timing["old_microseconds"], timing["new_microseconds"], timing["ratio"]) > 0
    assert has_released_keys("running", "smoke --compare", run.json)


def test_wheels_of_two_recipes_are_not_compared(wheel_of):
    new, old = wheel_of("example", "demo_kernels"), wheel_of("faults", "faults")
    assert run_cli("smoke", new.path, "--compare", old.path).refused(2, "two builds of one recipe")
