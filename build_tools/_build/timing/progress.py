"""Estimates a build's time left, from how its finished steps compare with their guesses."""

from collections import defaultdict
from collections.abc import Sequence

from build_tools._backends.step import Step
from build_tools._build.compile.schedule import Job, seconds_to_end
from build_tools._util.reporter import Progress

_LINK_S = 2.0
_EVERY_S = 0.5  # an estimate looks at every step
_MIN_SHARE_FOR_ESTIMATE = 0.03
_SHORTCUT_SHARE = 0.3  # of its step's time, until some have finished
_OVERDUE = 0.2  # a step that has outlasted its guess is given this much more of its time so far
_SMOOTHING_SHARE = 0.25  # of the time left: over this span, a new estimate replaces the old


class ProgressTracker:
    """Steps are named by their folders. The link counts as one more."""

    def __init__(
        self, steps: Sequence[Step], jobs: Sequence[Job], workers: int, is_recorded: bool = False
    ) -> None:
        """`is_recorded` says that the jobs' times are those of an earlier build."""
        self._steps = {step.folder: step for step in steps}
        self._left = {job.name: job for job in jobs}
        self._workers, self._total = workers, len(jobs) + 1
        self._started: dict[str, float] = {}
        # The seconds of the finished steps, by their kind.
        self._guessed: defaultdict[object, float] = defaultdict(float)
        self._taken: defaultdict[object, float] = defaultdict(float)
        # One fork's kernels take ten times as long as another's. Only compiling one shows that.
        by_kind: dict[object, float] = defaultdict(float)
        for job in jobs:
            by_kind[self._kind(job.name)] += self._guess(job)
        self._awaited = None if is_recorded else max(by_kind, key=by_kind.__getitem__, default=None)
        self._last: tuple[float, float] | None = None  # an estimate's time, and the end it gave

    def start(self, name: str, now: float) -> None:
        self._started[name] = now

    def put_back(self, name: str) -> None:
        del self._started[name]

    def finish(self, name: str, now: float) -> Progress:
        kind = self._kind(name)
        self._guessed[kind] += self._guess(self._left.pop(name))
        self._taken[kind] += now - self._started.pop(name)
        if kind == self._awaited:
            self._awaited = None
        done = self._total - 1 - len(self._left)
        return Progress(done, self._total, self._steps[name].title, self._seconds_left(now))

    def linked(self) -> Progress:
        return Progress(self._total, self._total, "link", 0)

    def _kind(self, name: str) -> object:
        step = self._steps[name]
        return step.part, step.shortcut is None, any(unit.archs for unit in step.units)

    def _guess(self, job: Job) -> float:
        return job.seconds * (_SHORTCUT_SHARE if job.may_start_early else 1)

    def _with_overdue(self, now: float) -> tuple[dict[object, float], dict[object, float]]:
        """Light steps finish first, so without the running ones a heavy fork would look quick."""
        guessed, taken = self._guessed.copy(), self._taken.copy()
        pace = sum(taken.values()) / sum(guessed.values())
        for name, started in self._started.items():
            if now - started > pace * (guess := self._guess(self._left[name])):
                guessed[self._kind(name)] += guess
                taken[self._kind(name)] += (1 + _OVERDUE) * (now - started)
        return guessed, taken

    def _seconds_left(self, now: float) -> float | None:
        if self._last and now - self._last[0] < _EVERY_S:
            return max(self._last[1] - now, 0)
        to_do = sum(map(self._guess, self._left.values()))
        if self._awaited or sum(self._guessed.values()) <= _MIN_SHARE_FOR_ESTIMATE * to_do:
            return None
        guessed, taken = self._with_overdue(now)
        pace, seconds = sum(taken.values()) / sum(guessed.values()), {}
        for name, job in self._left.items():
            # Steps of its own kind count for more, the more of them have finished.
            kind, guess = self._kind(name), self._guess(job)
            whole = guess * (taken[kind] + pace * guess) / (guessed[kind] + guess or 1)
            spent = now - self._started.get(name, now)
            seconds[name] = max(whole - spent, _OVERDUE * spent)
        chains = seconds_to_end(seconds, {name: job.after for name, job in self._left.items()})
        left = max(sum(seconds.values()) / self._workers, *chains.values(), 0) + _LINK_S
        if self._last and self._last[1] > now:
            then, end = self._last
            span = _SMOOTHING_SHARE * min(left, end - now)
            share = min(max((now - then) / span, 1 / (len(self._left) + 1)), 1)
            left += (1 - share) * (end - now - left)
        self._last = now, now + left
        return left
