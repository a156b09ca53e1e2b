"""Runs steps side by side, each as a process group that ends when the build does."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

from build_tools._backends.step import Step
from build_tools._build.children.step import MUST_WAIT
from build_tools._build.compile.schedule import Job, Schedule
from build_tools._build.compile.step_file import LAUNCHER, step_file
from build_tools._build.context import Build
from build_tools._build.timing.progress import ProgressTracker
from build_tools._util import log
from build_tools._util.process import command_line, start


def run_steps(
    build: Build,
    steps: Sequence[Step],
    schedule: Schedule,
    tracker: ProgressTracker,
    environment: Mapping[str, str],
) -> str | None:
    """Returns the output of the first step that failed, if any did."""
    by_folder = {step.folder: step for step in steps}
    processes: dict[Job, subprocess.Popen[bytes]] = {}
    outcomes: dict[Future[tuple[int, bytes]], Job] = {}
    failure = None
    with build.log.open("ab", buffering=0) as file, ThreadPoolExecutor(schedule.workers) as pool:
        try:
            while True:
                while failure is None and (job := schedule.start()):
                    step, is_early = by_folder[job.name], schedule.is_blocked(job)
                    processes[job] = _start(build, step, is_early, environment)
                    outcomes[pool.submit(_outcome, processes[job])] = job
                    tracker.start(job.name, time.monotonic())
                if not outcomes:
                    return failure
                for future in wait(outcomes, return_when=FIRST_COMPLETED).done:
                    job, (status, output) = outcomes.pop(future), future.result()
                    del processes[job]
                    if status == MUST_WAIT:
                        schedule.put_back(job)
                        tracker.put_back(job.name)
                        continue
                    schedule.finish(job)
                    title = by_folder[job.name].title
                    file.write(os.fsencode(f"{'FAILED' if status else 'Done'}: {title}\n") + output)
                    build.reporter.progress(tracker.finish(job.name, time.monotonic()))
                    if status and failure is None:
                        failure = output.decode(errors="replace")
                        if outcomes:
                            build.reporter.warn(f"{title} failed; running jobs will finish first")
        finally:
            for process in processes.values():
                _stop_group(process)


def _start(
    build: Build, step: Step, is_early: bool, environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    for command in (*step.preprocess, *step.commands):
        log.debug("run in %s: %s", step.folder, command_line(command))
    files = (build.project / LAUNCHER, build.project / step_file(step))
    return start(
        [sys.executable, "-S", *files, *(["--early"] if is_early else [])],
        quiet=True,
        cwd=build.objects,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def _outcome(process: subprocess.Popen[bytes]) -> tuple[int, bytes]:
    """If the step itself is killed, its compiler is stopped too, and so frees the pipe."""
    assert process.stdout
    with process, ThreadPoolExecutor(1) as reader:
        output = reader.submit(process.stdout.read)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        _stop_group(process)
        status, text = process.wait(), output.result()
    killed = f"error: the step was killed by signal {-status}\n" if status < 0 else ""
    return status, text + killed.encode()


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:  # until it is waited for, no other process can get its number
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
