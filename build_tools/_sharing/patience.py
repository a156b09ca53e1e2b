"""Bounds the time that a build waits for a server, without cutting off a large transfer."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

LIMIT_S = 5.0
_ANSWER_S = 0.5  # what a request may take without using up any of the limit
_BYTES_PER_S = 1e6  # and the same for its transfer
_THREADS = 8
_TICK_S = 0.05  # waiting is counted in ticks, so that a pause of this process does not count

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Patience:
    """An account of seconds. Waiting draws on it, and answers fill it up again to the limit."""

    def __init__(self, limit_s: float = LIMIT_S) -> None:
        self._limit_s = self._left_s = limit_s

    def transferred(self, size: int) -> None:
        self._add(transfer_seconds(size))

    def each(
        self, request: Callable[[_Item], _Result], items: Sequence[_Item]
    ) -> Iterator[tuple[_Item, _Result]]:
        """In the order of the answers. Raises a request's error, or `TimeoutError`.

        A request that hangs cannot be stopped. It is left behind in a daemon thread, which an
        executor would wait for at exit.
        """
        waiting = list(reversed(items))
        answers = queue.SimpleQueue[tuple[_Item, _Result] | Exception]()

        def work() -> None:
            with suppress(IndexError):
                while True:
                    item = waiting.pop()
                    try:
                        answers.put((item, request(item)))
                    except Exception as error:
                        answers.put(error)

        threads = min(_THREADS, len(items))
        for _ in range(threads):
            threading.Thread(target=work, daemon=True).start()
        try:
            for _ in items:
                answer = self._next(answers)
                if isinstance(answer, Exception):
                    raise answer
                self._add(_ANSWER_S / threads)
                yield answer
        finally:
            waiting.clear()

    def _next(self, answers: "queue.SimpleQueue[_Result]") -> _Result:
        while self._left_s > 0:
            with suppress(queue.Empty):
                return answers.get(timeout=_TICK_S)
            self._add(-_TICK_S)
        raise TimeoutError("it is too slow")

    def _add(self, seconds: float) -> None:
        self._left_s = min(self._limit_s, self._left_s + seconds)


def transfer_seconds(size: int) -> float:
    return size / _BYTES_PER_S


def within(limit_s: float, request: Callable[[], _Result]) -> _Result:
    [(_, result)] = Patience(limit_s).each(lambda _: request(), [None])
    return result
