"""Builds that are killed, starved of disk or run twice at once."""

import os
import resource
import signal
import time

import psutil
import pytest

from helpers.workspace import ANSWER

CALL = "import demo; print(demo.answer())"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def compilers_of(process):
    try:
        children = psutil.Process(process.pid).children(recursive=True)
        return children if any("answer.cpp" in " ".join(c.cmdline()) for c in children) else []
    except psutil.NoSuchProcess:
        return []


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_killed_build_leaves_nothing_behind_and_the_next_resumes(warm, tmp_path, stop):
    warm.build("--out", tmp_path, "--reuse", "objects")
    lock = warm.lock_path.read_bytes()
    os.mkfifo(tmp_path / "never.h")  # holds the compiler until it is killed
    warm.write_fork({"csrc/answer.cpp": f'#include "{tmp_path}/never.h"\n{ANSWER}'})
    # A shell's background jobs inherit an ignored SIGINT.
    run = warm.spawn("build", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    children = wait_for(lambda: compilers_of(run))
    run.send_signal(stop)
    assert "Traceback" not in run.communicate()[1]
    wait_for(lambda: all(map(is_gone, children)))
    assert (warm.wheels, warm.lock_path.read_bytes()) == ([], lock)

    warm.write_fork({"csrc/answer.cpp": ANSWER})
    assert warm.build("--reuse", "objects").python(CALL) == "42"
    assert "csrc/api.cpp" not in warm.last.err


def test_no_compiler_outlives_its_step(warm, tmp_path):
    os.mkfifo(tmp_path / "never.h")
    warm.write_fork({"csrc/answer.cpp": f'#include "{tmp_path}/never.h"\n'})
    run = warm.spawn("build")
    children = wait_for(lambda: compilers_of(run))
    next(child for child in children if is_step(child, "answer.cpp")).kill()
    run.communicate()
    assert run.returncode == 1
    wait_for(lambda: all(map(is_gone, children)))


def test_compiler_that_is_killed_gets_advice_on_memory(warm, tmp_path):
    os.mkfifo(tmp_path / "never.h")
    warm.write_fork({"csrc/answer.cpp": f'#include "{tmp_path}/never.h"\n'})
    run = warm.spawn("build")
    [compiler] = wait_for(
        lambda: [c for c in compilers_of(run) if not is_gone(c) and is_front_end(c)]
    )
    compiler.kill()
    assert "lack of memory" in run.communicate()[1]
    assert run.returncode == 1


def is_step(process, source):
    try:
        line = " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False
    return "step.py" in line and source in line


def is_front_end(process):
    try:
        return process.name() == "cc1plus" and "answer.cpp" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False


def test_full_disk(workspace, tmp_path):
    """A limit on file size simulates a full disk. It would kill CMake with no message."""
    workspace.build("--reuse", "objects", "--out", tmp_path)
    workspace.write_fork({"csrc/answer.cpp": ANSWER.replace("42", "4343")})
    limit = (100_000, 100_000)
    run = workspace.spawn(
        "build", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    said = run.communicate()[1]
    assert (run.returncode, workspace.wheels) == (1, [])
    assert "The disk is full" in said
    assert "Traceback" not in said
    assert workspace.build().python(CALL) == "4343"


def test_two_builds_at_once(warm):
    runs = [warm.spawn("build", "--json", "--reuse", "objects") for _ in range(2)]
    said = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], said
    assert len(warm.wheels) == 1
    assert warm.build("--locked").python(CALL) == "42"


def test_unusable_folders_are_refused_before_compiling(warm, tmp_path):
    assert warm.run("build", "--out", warm.recipe_path / "x").refused(2, "not a writable folder")
    assert warm.run("build", "--cache", tmp_path / "a;b").refused(2, "KERNEL_WHEELS_CACHE")
