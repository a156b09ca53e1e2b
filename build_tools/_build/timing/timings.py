"""How long each step took and how much memory it used."""

import json
import os
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from build_tools._backends.step import Step
from build_tools._build.compile.schedule import seconds_to_end

_SAMPLE_S = 0.2
_GB = 1e9
_KB = 1024


@dataclass(frozen=True)
class Stage:
    tool: str
    start: float  # seconds from the start of the compile
    end: float


@dataclass(frozen=True)
class StepTime:
    title: str
    units: tuple[str, ...]
    stages: tuple[Stage, ...]
    peak_gb: float
    critical: bool = False
    after: tuple[int, ...] = ()  # the positions of the steps that it had to wait for

    @property
    def seconds(self) -> float:
        return self.stages[-1].end - self.stages[0].start


@dataclass(frozen=True)
class Timings:
    """Of the steps that ran, in the order in which they started."""

    steps: tuple[StepTime, ...]
    seconds: float
    jobs: int

    @property
    def linking_seconds(self) -> float:
        return self.seconds - max((step.stages[-1].end for step in self.steps), default=0)

    @property
    def critical_seconds(self) -> float:
        """No number of cores would bring the build below this."""
        return sum(step.seconds for step in self.steps if step.critical) + self.linking_seconds

    def as_json(self) -> dict[str, Any]:
        steps = [{**asdict(step), "seconds": step.seconds} for step in self.steps]
        totals = {"seconds": self.seconds, "critical_seconds": self.critical_seconds}
        return {**totals, "jobs": self.jobs, "steps": steps}


@dataclass
class Monitor:
    objects: Path
    started: float = field(default_factory=time.time)
    peaks: dict[str, int] = field(default_factory=dict)  # bytes, by a step's folder

    def sample(self) -> None:
        """By working folder, since sccache's server, not the step, is a compiler's parent."""
        now: Counter[str] = Counter()
        for process in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (pathlib is slower)
            with suppress(OSError, IndexError):
                parent, folder = os.path.split(os.readlink(f"/proc/{process}/cwd"))  # noqa: PTH115
                if parent == str(self.objects):
                    status = Path(f"/proc/{process}/status").read_bytes()
                    now[folder] += int(status.partition(b"VmHWM:")[2].split()[0]) * _KB
        for name, used in now.items():
            self.peaks[name] = max(used, self.peaks.get(name, 0))

    def timings(self, steps: Sequence[Step], jobs: int) -> Timings:
        """`steps` are those that ran."""
        stages = {step.folder: self._stages(step) for step in steps}
        own = {folder: found[-1].end - found[0].start for folder, found in stages.items()}
        after = {s.folder: _waited_for(s, stages[s.folder]) & own.keys() for s in steps}
        chains, longest = seconds_to_end(own, after), []
        following: Iterable[str] = own
        while folder := max(following, key=chains.__getitem__, default=None):
            longest.append(folder)
            following = [later for later in own if folder in after[later]]
        in_order = sorted(steps, key=lambda step: stages[step.folder][0].start)
        positions = {step.folder: position for position, step in enumerate(in_order)}
        times = (
            StepTime(
                step.title,
                tuple(unit.source for unit in step.units),
                stages[step.folder],
                self.peaks.get(step.folder, 0) / _GB,
                step.folder in longest,
                tuple(sorted(positions[folder] for folder in after[step.folder])),
            )
            for step in in_order
        )
        return Timings(tuple(times), time.time() - self.started, jobs)

    def _stages(self, step: Step) -> tuple[Stage, ...]:
        rows = json.loads((self.objects / step.folder / "times.json").read_bytes())
        return tuple(Stage(tool, a - self.started, b - self.started) for tool, a, b in rows)


def _waited_for(step: Step, stages: Sequence[Stage]) -> set[str]:
    """A step that could not take its shortcut needed no input."""
    first_tool = Path(step.commands[0][0]).name
    is_alone = step.shortcut and any(stage.tool == first_tool for stage in stages)
    return set() if is_alone else step.depends_on


@contextmanager
def monitoring(objects: Path) -> Iterator[Monitor]:
    monitor, stop = Monitor(objects.resolve()), threading.Event()

    def keep_sampling() -> None:
        while not stop.wait(_SAMPLE_S):
            monitor.sample()

    sampler = threading.Thread(target=keep_sampling, daemon=True)
    sampler.start()
    try:
        yield monitor
    finally:
        stop.set()
        sampler.join()


def timeline_page(name: str, timings: Timings) -> str:
    import jinja2

    template = (Path(__file__).with_name("templates") / "timeline.html").read_text()
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    by_tool: dict[str, float] = {}
    for stage in (stage for step in timings.steps for stage in step.stages):
        by_tool[stage.tool] = by_tool.get(stage.tool, 0) + stage.end - stage.start
    return environment.from_string(template).render(name=name, timings=timings, by_tool=by_tool)
