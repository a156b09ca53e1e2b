"""Runs one step's commands in its folder, through sccache if one listens: `step.py FILE`."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

_UNCACHED = ("fatbinary", "nvcc")
_TIMES = "times.json"


def _cache_listens() -> bool:
    """Asked first, since sccache would otherwise start a server that outlives the build."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(os.environ.get("SCCACHE_SERVER_UDS", "/")) == 0


def _run(command: list[str]) -> int:
    tool = command[0].rpartition("/")[2]
    if tool not in _UNCACHED and "-E" not in command and _cache_listens():
        cached = [os.environ["KERNEL_WHEELS_SCCACHE"], *command]
        result = subprocess.run(
            cached, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
        # Only a compiler on this machine can say that the code is at fault.
        is_final = b"sccache" not in result.stdout and not os.environ.get("KERNEL_WHEELS_REMOTE")
        if result.returncode == 0 or (is_final and b"error" in result.stdout):
            sys.stdout.buffer.write(result.stdout)
            sys.stdout.flush()
            return result.returncode
    status = subprocess.call(command)
    if status < 0:
        print(f"error: {tool} was ended by signal {-status}")
    return status


def _rewrite(path: Path, renames: list[list[str]]) -> None:
    text = path.read_bytes()
    for pattern, replacement, *unless in renames:
        if not any(re.search(other.encode(), text) for other in unless):
            text = re.sub(os.fsencode(pattern), replacement.encode(), text)
    path.write_bytes(text)


def main(description: str) -> int:
    step = json.loads(Path(description).read_bytes())
    Path(step["folder"]).mkdir(exist_ok=True)
    os.chdir(step["folder"])
    for stale in Path().iterdir():
        stale.unlink()
    for name, path in step["borrowed"].items():
        Path(name).symlink_to(f"../{path}")
    for name, text in step["files"].items():
        Path(name).write_text(text)
    times = []
    for command in step["commands"]:
        started = time.time()
        if _run(command) != 0:
            return 1
        if "-E" in command:
            _rewrite(Path(command[command.index("-o") + 1]), step["renames"])
        tool = "preprocess" if "-E" in command else command[0].rpartition("/")[2].rpartition("-")[2]
        times.append((tool, started, time.time()))
    # CMake reads it from the folder above.
    _rewrite(Path(step["depfile"]), [[r"(?<=\s)\.\./(?=\.\./project/)", ""]])
    for path in Path().iterdir():  # a preprocessed unit can be tens of megabytes
        if path.name not in (*step["outputs"], step["depfile"]):
            path.unlink()
    Path(_TIMES).write_text(json.dumps(times))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
