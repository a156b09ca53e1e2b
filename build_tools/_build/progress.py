"""Reads Ninja's status lines and estimates the time left from the pace so far."""

import re
import time
from collections.abc import Sequence

from build_tools._plan.model import Unit
from build_tools._report import Progress

STATUS_FORMAT = "[ninja %f/%t] "
STATUS_LINE = re.compile(r"\[ninja (\d+)/(\d+)\] (.*)")


def _weight(unit: Unit | None) -> float:
    """Rough time in host units. A device unit's memory is the best hint of its size."""
    return 2 * unit.memory_gb**2 if unit and unit.language == "device" else 1


class ProgressTracker:
    def __init__(self, units: Sequence[Unit]) -> None:
        self._waiting = {unit.source: unit for unit in units}
        self._weight_done = 0.0
        self._pace_known = False
        self._started = time.monotonic()

    def read(self, line: str, now: float) -> Progress | None:
        status = STATUS_LINE.match(line)
        if not status:
            if not self._weight_done:  # still configuring
                self._started = now
            return None
        done, total, job = int(status[1]), int(status[2]), status[3]
        unit = self._waiting.pop(job, None)
        self._weight_done += _weight(unit)
        # The last job is the link; after a partial rebuild, most waiting units are up to date.
        heaviest = sorted(map(_weight, self._waiting.values()), reverse=True)
        coming = heaviest[: max(total - done - 1, 0)]
        weight_left = sum(coming) + total - done - len(coming)
        self._pace_known |= _weight(unit) > 1 or (unit is not None and max(coming, default=1) == 1)
        seconds_left = (now - self._started) / self._weight_done * weight_left
        name = re.sub(r"^Building .*\.dir/(.*)\.o$", r"\1", re.sub(r"^Linking .* ", "link ", job))
        return Progress(done, total, name, seconds_left if self._pace_known else None)
