"""The time and memory to expect of each step: as in earlier builds, or else guessed."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from build_tools._backends.step import Step
from build_tools._build.compile.schedule import Job
from build_tools._build.timing.timings import Timings
from build_tools._util.files import write_whole

# Fitted to CUTLASS units, for which `memory_gb` is the only hint of size.
_DEVICE_SECONDS, _HOST_SECONDS, _EXPONENT = 7.0, 2.5, 1.5
_SHARE_OF_UNIT = {
    "whole": 1.0,
    "front end": 0.9,
    "assembler": 0.1,
    "host front end": 0.25,
    "host": 0.2,
}
_MEMORY_SHARE = 0.5  # for a part that instantiates no device code


class History:
    """The peak time and memory of each step, since a cache hit does not predict a real compile."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._peaks: dict[str, tuple[float, float]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            rows: Mapping[str, Sequence[float]] = json.loads(path.read_bytes())
            self._peaks = {title: (float(s), float(gb)) for title, (s, gb) in rows.items()}

    def memory_gb(self, step: Step) -> float:
        share = 1 if step.part in ("whole", "front end") else _MEMORY_SHARE
        return max(share * step.memory_gb, self._peaks.get(step.title, (0, 0))[1])

    def seconds(self, step: Step) -> float:
        on_device = any(unit.archs for unit in step.units)
        whole = (_DEVICE_SECONDS if on_device else _HOST_SECONDS) * step.memory_gb**_EXPONENT
        return self._peaks.get(step.title, (float(whole) * _SHARE_OF_UNIT[step.part], 0))[0]

    def job(self, step: Step) -> Job:
        after, may_start_early = frozenset(step.depends_on), step.shortcut is not None
        return Job(step.folder, self.seconds(step), self.memory_gb(step), after, may_start_early)

    def save(self, timings: Timings) -> None:
        for step in timings.steps:
            seconds, memory = self._peaks.get(step.title, (0, 0))
            self._peaks[step.title] = max(seconds, step.seconds), max(memory, step.peak_gb)
        write_whole(self._path, json.dumps(self._peaks).encode())
