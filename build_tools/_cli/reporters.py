"""Shows a run as plain lines in CI and pipes, and with a progress bar on a terminal."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from build_tools._cli.output import duration, printable, say
from build_tools._util import Reporter
from build_tools._util.reporter import Progress


def make_reporter() -> Reporter:
    interactive = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return BarReporter() if interactive and not os.environ.get("CI") else LineReporter()


class LineReporter(Reporter):
    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        folds = os.environ.get("GITHUB_ACTIONS") == "true"
        if folds:
            heading = printable(title).replace("%", "%25").replace("\n", "%0A")
            print(f"::group::{heading}", file=sys.stderr, flush=True)
        else:
            say(title)
        started = time.monotonic()
        try:
            with self._running():
                yield
        finally:
            if folds:
                print("::endgroup::", file=sys.stderr, flush=True)
        self.note(f"done in {duration(time.monotonic() - started)}")

    def _running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def note(self, message: str) -> None:
        say(f"  {message}")

    def warn(self, message: str) -> None:
        say(f"warning: {message}")

    def progress(self, progress: Progress) -> None:
        self.note(_described(progress, progress.finished))


def _described(progress: Progress, job: str) -> str:
    left = progress.seconds_left
    estimate = f", about {duration(left)} left" if left else ""
    return f"[{progress.done}/{progress.total}{estimate}] {job}"


class BarReporter(LineReporter):
    def __init__(self) -> None:
        import rich.console
        import rich.progress as bars
        import rich.table

        rest_of_line = rich.table.Column(no_wrap=True, ratio=1)
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.BarColumn(bar_width=24),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}", markup=False, table_column=rest_of_line),
            console=rich.console.Console(stderr=True, soft_wrap=True),
            transient=True,
            expand=True,
            redirect_stdout=False,
        )

    @contextmanager
    def _running(self) -> Iterator[None]:
        task = self._bar.add_task("", total=None)
        with self._bar:
            try:
                yield
            finally:
                self._bar.remove_task(task)

    def progress(self, progress: Progress) -> None:
        text = _described(progress, printable(progress.finished.rpartition("/")[2]))
        for task in self._bar.task_ids:
            self._bar.update(task, completed=progress.done, total=progress.total, description=text)
