"""Which step starts next. It runs nothing, so a simulation can use it too."""

import bisect
import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    seconds: float
    memory_gb: float = 0
    after: frozenset[str] = frozenset()
    may_start_early: bool = False  # it may turn out not to need the jobs that it comes after


def seconds_to_end(
    seconds: Mapping[str, float], after: Mapping[str, Iterable[str]]
) -> dict[str, float]:
    """For each job, the longest chain that starts with it."""
    later = dict.fromkeys(seconds, 0.0)
    for name in reversed([*TopologicalSorter(after).static_order()]):
        if name in later:
            later[name] += seconds[name]
            for earlier in (earlier for earlier in after[name] if earlier in later):
                later[earlier] = max(later[earlier], later[name])
    return later


class Schedule:
    """The job with the longest chain after it starts first, if it fits in the free memory."""

    def __init__(self, jobs: Iterable[Job], workers: int, memory_gb: float = math.inf) -> None:
        self.jobs = {job.name: job for job in jobs}
        self.workers, self._memory_gb = workers, memory_gb
        self.running: dict[str, Job] = {}
        self._blockers = {n: self.jobs.keys() & job.after for n, job in self.jobs.items()}
        self._followers: dict[str, list[Job]] = {name: [] for name in self.jobs}
        for name, blockers in self._blockers.items():
            for blocker in blockers:
                self._followers[blocker].append(self.jobs[name])
        self._chain = seconds_to_end({n: j.seconds for n, j in self.jobs.items()}, self._blockers)
        ordered = sorted(self.jobs.values(), key=self._rank)
        self._seconds_left = sum(job.seconds for job in ordered)  # of those not yet started
        sizes = sorted(job.memory_gb for job in ordered) or [0]
        self._modest_gb = sizes[-1] + (workers - 1) * sizes[len(sizes) // 2]
        self._ready = [job for job in ordered if not self.is_blocked(job)]
        self._early = [job for job in ordered if self.is_blocked(job) and job.may_start_early]
        self._waiting = {job.name for job in ordered if self.is_blocked(job)}

    def is_blocked(self, job: Job) -> bool:
        return bool(self._blockers[job.name])

    def start(self) -> Job | None:
        """A job is started early, while it is still blocked, only by a worker that would idle."""
        if len(self.running) >= self.workers:
            return None
        used = sum(job.memory_gb for job in self.running.values())
        for queue in (self._ready, self._early):
            if fitting := [j for j in queue if used + j.memory_gb <= self._memory_gb or not used]:
                job = self._choose(fitting, used)
                queue.remove(job)
                self._waiting.discard(job.name)
                self._seconds_left -= job.seconds
                self.running[job.name] = job
                return job
        return None

    def _choose(self, jobs: Sequence[Job], used_gb: float) -> Job:
        """A job that can wait gives way to a lighter one, so heavy ones do not peak together."""
        if self._chain[jobs[0].name] >= self._seconds_left / self.workers:
            return jobs[0]
        modest = (job for job in jobs if used_gb + job.memory_gb <= self._modest_gb)
        return next(modest, None) or min(jobs, key=lambda job: job.memory_gb)

    def finish(self, job: Job) -> None:
        del self.running[job.name]
        for follower in self._followers[job.name]:
            self._blockers[follower.name].remove(job.name)
            self._wake(follower)

    def put_back(self, job: Job) -> None:
        """For a job that was started early, and has to wait after all."""
        del self.running[job.name]
        self._seconds_left += job.seconds
        self._waiting.add(job.name)
        self._wake(job)

    def _wake(self, job: Job) -> None:
        if job.name in self._waiting and not self.is_blocked(job):
            self._waiting.remove(job.name)
            if job.may_start_early and job in self._early:
                self._early.remove(job)
            bisect.insort(self._ready, job, key=self._rank)

    def _rank(self, job: Job) -> float:
        return -self._chain[job.name]


def simulated_seconds(jobs: Iterable[Job], workers: int, memory_gb: float = math.inf) -> float:
    """When the last job would end, if each took its `seconds` and none started early."""
    schedule, now = Schedule(jobs, workers, memory_gb), 0.0
    ends: list[tuple[float, str]] = []
    while True:
        while job := schedule.start():
            heapq.heappush(ends, (now + job.seconds, job.name))
        if not ends:
            return now
        now, name = heapq.heappop(ends)
        schedule.finish(schedule.jobs[name])
