"""Times `develop` with no edit, and after a one-line edit beside that unit's own compile time.

    python benchmarks/speed/develop.py WORKSPACE NAME UNIT [OPTION…]

UNIT is a path in the main fork. The options go to `develop`. It works on a copy of the workspace,
and installs into a virtual environment of its own.
"""

import json
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

ROUNDS = 5


def timed(command: list[str | Path], cwd: str | Path) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, output


def compiler_alone(result: dict[str, Any], unit: str, scratch: Path) -> float:
    """One run of the compiler's own driver, with the build's flags."""
    root = Path(json.loads(Path(result["compile_commands"]).read_bytes())[0]["directory"])
    entries = json.loads((root / "objects/compile_commands.json").read_bytes())
    entry = next(entry for entry in entries if entry["file"].endswith(f"/upstream/{unit}"))
    return timed([*entry["arguments"], "-o", scratch / "unit.o"], entry["directory"])[0]


def measure(workspace: Path, name: str, unit: str, options: list[str], scratch: Path) -> object:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", scratch / "env"], check=True)
    [site] = scratch.glob("env/lib/*/site-packages")
    (site / "torch.pth").write_text(sysconfig.get_path("purelib"))
    command: list[str | Path] = [sys.executable, "-m", "build_tools", "-C", workspace, "develop"]
    command += [name, "--python", scratch / "env", "--json", *options]

    def develop() -> tuple[float, dict[str, Any]]:
        seconds, output = timed(command, Path.cwd())
        return seconds, json.loads(output)

    source = Path(develop()[1]["checkouts"][""], unit)
    original, edits, units = source.read_text(), [], []
    for _ in range(ROUNDS):
        value = time.time_ns() % 10**9  # so that no cache has it
        source.write_text(f"{original}\nint benchmark_edit() {{ return {value}; }}\n")
        seconds, result = develop()
        edits.append(seconds)
        units.append(compiler_alone(result, unit, scratch))
    overheads = [edit - alone for edit, alone in zip(edits, units, strict=True)]
    idle = [develop()[0] for _ in range(ROUNDS)]
    times = {"no_edit": idle, "edit": edits, "unit": units, "beyond_unit": overheads}
    return {key: round(statistics.median(found), 2) for key, found in times.items()}


if __name__ == "__main__":
    given, recipe, path, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        ignored = shutil.ignore_patterns(".*", "wheels", "built")
        copy = shutil.copytree(given, Path(folder, "workspace"), ignore=ignored)
        print(json.dumps(measure(copy, recipe, path, rest, Path(folder))))
