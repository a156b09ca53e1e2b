"""The order of steps, and the estimate of the time left. Nothing is run."""

import heapq

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._backends.step import Step
from build_tools._build.compile.schedule import Job, Schedule, simulated_seconds
from build_tools._build.timing.progress import ProgressTracker


@st.composite
def graphs(draw):
    jobs = []
    for number in range(draw(st.integers(1, 12))):
        after = frozenset(map(str, draw(st.sets(st.integers(0, number), max_size=2)) - {number}))
        seconds, memory = draw(st.integers(1, 50)), draw(st.integers(1, 8))
        jobs.append(Job(str(number), seconds, memory, after, draw(st.booleans())))
    return jobs


@given(graphs(), st.integers(1, 4), st.integers(4, 20), st.data())
def test_every_job_runs_once_after_its_inputs_and_within_the_limits(jobs, workers, memory, data):
    schedule, done, early = Schedule(jobs, workers, memory), [], set()
    while True:
        while job := schedule.start():
            if not job.after <= set(done):
                assert job.may_start_early
                early.add(job.name)
        if not (running := list(schedule.running.values())):
            break
        assert len(running) <= workers
        assert len(running) == 1 or sum(job.memory_gb for job in running) <= memory
        job = data.draw(st.sampled_from(running))
        if job.name in early and data.draw(st.booleans()):
            schedule.put_back(job)
        else:
            schedule.finish(job)
            done.append(job.name)
        early.discard(job.name)
    assert sorted(done) == sorted(job.name for job in jobs)


@given(graphs(), st.integers(1, 4))
def test_no_schedule_breaks_grahams_bound(jobs, workers):
    jobs = [Job(job.name, job.seconds, after=job.after) for job in jobs]
    work, chain = sum(job.seconds for job in jobs), simulated_seconds(jobs, len(jobs))
    assert max(chain, work / workers) <= simulated_seconds(jobs, workers) <= work / workers + chain


def test_a_short_step_starts_first_if_a_long_one_waits_for_it():
    jobs = [Job("a", 4), Job("b", 4), Job("front end", 1), Job("host", 7, after={"front end"})]
    assert simulated_seconds(jobs, 2) == 8


def test_light_steps_use_the_cores_that_heavy_ones_have_no_memory_for():
    heavy = [Job(f"heavy {n}", 10, 8) for n in range(2)]
    assert simulated_seconds([*heavy, *(Job(str(n), 5, 1) for n in range(12))], 4, 12) == 20


@pytest.mark.parametrize(("light_steps", "second"), [(40, "0"), (2, "heavy b")])
def test_heavy_steps_take_turns_if_there_is_enough_else_to_do(light_steps, second):
    light = (Job(str(n), 5, 1) for n in range(light_steps))
    schedule = Schedule([Job("heavy a", 51, 8), Job("heavy b", 50, 8), *light], 2, 64)
    assert [schedule.start().name, schedule.start().name] == ["heavy a", second]


def estimates(guessed, taken):
    """For each finished step: the estimate, and the time that was really left."""
    jobs = [Job(str(n), seconds) for n, seconds in enumerate(guessed)]
    tracker = ProgressTracker([Step(job.name, job.name, "", (), 1) for job in jobs], jobs, 2)
    schedule, ends, now, found = Schedule(jobs, 2), [], 0, []
    while True:
        while job := schedule.start():
            tracker.start(job.name, now)
            heapq.heappush(ends, (now + taken[int(job.name)], job.name))
        if not ends:
            return [(estimate, now - then) for estimate, then in found]
        now, name = heapq.heappop(ends)
        schedule.finish(schedule.jobs[name])
        found.append((tracker.finish(name, now).seconds_left, now))


def test_the_estimate_follows_the_machines_pace():
    for estimate, left in estimates([10] * 20, [100] * 20)[:-4]:
        assert estimate == pytest.approx(left, rel=0.1)


@pytest.mark.parametrize(("is_recorded", "has_estimate"), [(False, False), (True, True)])
def test_a_first_build_gives_no_estimate_before_a_step_of_its_main_kind_ends(
    is_recorded, has_estimate
):
    steps = [Step("host", "", "", (), 1, part="host"), Step("kernels", "", "", (), 1)]
    tracker = ProgressTracker(steps, [Job("host", 5), Job("kernels", 20)], 2, is_recorded)
    for step in steps:
        tracker.start(step.folder, 0)
    assert (tracker.finish("host", 5).seconds_left is not None) == has_estimate
    assert tracker.finish("kernels", 200).seconds_left is not None


def test_the_estimate_counts_a_long_step_that_runs_alone():
    estimate, left = estimates([100, 5, 5, 5], [200, 10, 10, 10])[2]
    assert estimate == pytest.approx(left, rel=0.1)
