"""Runs scikit-build-core, which links the steps' objects and drafts the wheel."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from build_tools._build.context import Build
from build_tools._sources.sync import EPOCH
from build_tools._util.process import start

CHILDREN = Path(__file__).parent / "children"

# CFLAGS, CPATH, NVCC_PREPEND_FLAGS and the like would change the wheel without changing the lock.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")


def build_environment(build: Build) -> dict[str, str]:
    # sccache probes clang without our flags, and conda's config file breaks on a path with a space.
    is_conda = build.toolchain.origin == "provisioned"
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **({"CLANG_NO_DEFAULT_CONFIG": "1"} if is_conda else {}),
        # Huge pages make cudafe++ a tenth faster. glibc before 2.35 ignores that setting.
        "GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:glibc.malloc.top_pad={64 << 20}",
        "LC_ALL": "C",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "SOURCE_DATE_EPOCH": str(EPOCH),  # for __DATE__ and __TIME__
        "TMPDIR": str(build.scratch),
        "TZ": "UTC0",  # for __TIMESTAMP__
    }


@contextmanager
def linker(build: Build, jobs: int) -> Iterator[Callable[[], str | None]]:
    """Starts CMake, which configures while the steps run. The function that it yields links.

    That fills `build.draft` and returns None, or returns the failed run's output.
    """
    shutil.rmtree(build.draft, ignore_errors=True)
    libraries_only = [build.toolchain.compilers.cxx] if build.development else []
    with (build.root / "steps.lock").open("wb") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)  # cmake/wait_for_steps.cmake waits for it
        with start(
            [sys.executable, CHILDREN / "backend.py", build.draft, str(jobs + 1), *libraries_only],
            cwd=build.project,
            env=build_environment(build),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:

            def link() -> str | None:
                assert process.stdout
                lock.close()
                output = process.stdout.read()
                with build.log.open("ab") as log:
                    log.write(output)
                return output.decode(errors="replace") if process.wait() else None

            yield link
