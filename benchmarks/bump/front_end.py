"""Runs the compilers' front ends over every unit of a recipe. It makes no object file."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import build_tools
from build_tools._build.compile.commands import Commands
from build_tools._build.layout import staged_path
from build_tools._build.project import project_entries
from build_tools._commands.build.build import toolchain_for
from build_tools._commands.build.locking import LockKeeper
from build_tools._sources.sync import sync
from build_tools._util.files import fingerprint

_ON_DEVICE = ("--ptx", "-fdevice-syntax-only", "-o", os.devnull)
_errors: dict[str, str] = {}  # by command and sources, since most results are equal


def first_error(plan: build_tools.Plan) -> str:
    """Empty if all pass. A device unit is checked for its first arch."""
    options = build_tools.Options()
    cache = options.open_cache(build_tools.Reporter())
    keeper = LockKeeper(plan, frozen=False, cache=cache, saves=False)
    toolchain = toolchain_for(plan.recipe, keeper, options, cache)
    commands, fork = Commands(plan.recipe, toolchain), plan.sources.fork
    code = {path: fork.digest(path) for path in fork.files if not path.endswith((".py", "INFO"))}

    def error_of(unit: build_tools.Unit) -> str:
        _, start = next(commands.preprocessor_passes(unit))
        mode = _ON_DEVICE if unit.language == "device" else ("-fsyntax-only",)
        command = [*start, *mode, "-w", staged_path(unit.source)]
        if (key := fingerprint(command, code)) not in _errors:
            done = subprocess.run(command, cwd=project, capture_output=True, text=True)
            lines = [line for line in done.stderr.splitlines() if "error" in line] or ["it failed"]
            _errors[key] = lines[0] if done.returncode else ""
        return _errors[key]

    with tempfile.TemporaryDirectory() as project, ThreadPoolExecutor(os.cpu_count()) as pool:
        sync(Path(project), project_entries(plan, toolchain))
        return next(filter(None, pool.map(error_of, plan.units)), "")
