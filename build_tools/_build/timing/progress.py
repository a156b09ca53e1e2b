"""Reads Ninja's status lines and estimates the time left from the speed so far."""

import re
import time
from collections.abc import Mapping

from build_tools._toolchains.diagnostics import STATUS_LINE
from build_tools._util.reporter import Progress

_LINK_JOB_S = 0.1  # for each library or stub library
_MIN_SHARE_FOR_ESTIMATE = 0.05


class ProgressTracker:
    def __init__(self, expected: Mapping[str, float]) -> None:
        """`expected` has the seconds of each step, by title. Only their proportions count."""
        self._waiting = dict(expected)
        self._work_done = 0.0
        self._started = time.monotonic()

    def read(self, line: str, now: float) -> Progress | None:
        status = STATUS_LINE.match(line)
        if not status:
            if not self._work_done:  # still configuring
                self._started = now
            return None
        done, total, job = int(status[1]), int(status[2]), status[3]
        self._work_done += self._waiting.pop(job, 0) or _LINK_JOB_S
        # The last job is the link. In a partial rebuild Ninja does not say which steps will run,
        # so they are taken to be those most like the finished ones.
        typical = self._work_done / max(done, 1)
        alike = sorted(self._waiting.values(), key=lambda seconds: abs(seconds - typical))
        coming = alike[: max(total - done - 1, 0)]
        work_left = sum(coming) + (total - done - len(coming)) * _LINK_JOB_S
        is_known = self._work_done >= _MIN_SHARE_FOR_ESTIMATE * work_left
        seconds_left = (now - self._started) / self._work_done * work_left
        name = re.sub(r"^Building .*\.dir/(.*)\.o$", r"\1", re.sub(r"^Linking .* ", "link ", job))
        return Progress(done, total, name, seconds_left if is_known else None)
