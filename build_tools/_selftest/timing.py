"""Times a call. On a GPU it replays a CUDA graph, so that host time does not count."""

import time
from collections.abc import Callable

from .trial import Trial

_ROUND_SECONDS = 0.02
_CALLS_IN_A_GRAPH = 10


class Stopwatch:
    def __init__(self, trial: Trial) -> None:
        arguments = self._arguments = trial.arguments()  # a graph does not keep them alive
        self._on_gpu = trial.device.type != "cpu"
        self._runtime = trial.runtime
        self._step: Callable[[], object] = lambda: trial.call(**arguments)
        self._calls = 1
        if self._on_gpu and "graph" not in trial.case.waive:
            self._step()
            graph = trial.new_graph()
            with trial.runtime.graph(graph):
                for _ in range(_CALLS_IN_A_GRAPH):
                    self._step()
            self._step, self._calls = graph.replay, _CALLS_IN_A_GRAPH
        self._seconds(2)
        self._steps = max(1, round(_ROUND_SECONDS / (self._seconds(4) / 4)))

    def seconds_per_call(self) -> float:
        self._seconds(max(1, self._steps // 4))  # warm the caches after the other wheel's turn
        return self._seconds(self._steps) / (self._steps * self._calls)

    def _seconds(self, steps: int) -> float:
        if not self._on_gpu:
            started = time.perf_counter()
            for _ in range(steps):
                self._step()
            return time.perf_counter() - started
        start, end = (self._runtime.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(steps):
            self._step()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000
