"""The time and memory to expect of each step: as in earlier builds, or else guessed."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from build_tools._backends.step import Step
from build_tools._build.compile.schedule import Job
from build_tools._build.timing.timings import Timings
from build_tools._util.files import write_whole

# Seconds at 1 GB, and the power of `memory_gb` that they grow with: it is the only hint of size.
# Fitted to CUTLASS units. A host pass mostly parses headers, which heavy and light units share.
_DEVICE_PARTS = {
    "whole": (4.0, 1.5),
    "front end": (3.4, 1.5),
    "assembler": (0.3, 1.5),
    "host front end": (3.8, 0.5),
    "host": (1.4, 1.2),
}
_HOST_UNIT = (6.0, 0.3)
_MEMORY_SHARE = 0.5  # for a part that instantiates no device code


class History:
    """The peak time and memory of each step, since a cache hit does not predict a real compile."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._peaks: dict[str, tuple[float, float]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            rows: Mapping[str, Sequence[float]] = json.loads(path.read_bytes())
            self._peaks = {title: (float(s), float(gb)) for title, (s, gb) in rows.items()}

    def has(self, step: Step) -> bool:
        return step.title in self._peaks

    def memory_gb(self, step: Step) -> float:
        share = 1 if step.part in ("whole", "front end") else _MEMORY_SHARE
        return max(share * step.memory_gb, self._peaks.get(step.title, (0, 0))[1])

    def seconds(self, step: Step) -> float:
        on_device = any(unit.archs for unit in step.units)
        seconds, power = _DEVICE_PARTS[step.part] if on_device else _HOST_UNIT
        return self._peaks.get(step.title, (seconds * math.pow(step.memory_gb, power), 0))[0]

    def job(self, step: Step) -> Job:
        after, may_start_early = frozenset(step.depends_on), step.shortcut is not None
        return Job(step.folder, self.seconds(step), self.memory_gb(step), after, may_start_early)

    def save(self, timings: Timings) -> None:
        for step in timings.steps:
            seconds, memory = self._peaks.get(step.title, (0, 0))
            self._peaks[step.title] = max(seconds, step.seconds), max(memory, step.peak_gb)
        write_whole(self._path, json.dumps(self._peaks).encode())
