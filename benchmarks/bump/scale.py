"""Times `bump --dry-run` over a generated fork, and over one of ten times the size."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tomlkit

FILES_PER_FOLDER = 100
FILES_PER_COMMIT = 2
RUNS = 3


def path_of(number: int, root: str) -> str:
    folder = number // FILES_PER_FOLDER
    ending = "cpp" if number % 2 else "h"
    return f"{root}/group{folder // 30}/op{folder}/file{number}.{ending}"


def content_of(number: int, version: int) -> str:
    include = f'#include "file{number - 1}.h"\n' if number % 2 else "#pragma once\n"
    lines = (f"int f{number}_{n}(int x) {{ return x * {n}; }}\n" for n in range(40))
    return f"{include}{''.join(lines)}int version{number} = {version};\n"


def history(files: int, commits: int) -> Iterator[str]:
    """A fast-import stream. Each commit edits some files, and the last moves them all."""

    def commit(number: int) -> str:
        message = f"Change {number}"
        person = f"committer Benchmark <> {1_700_000_000 + number} +0000"
        return f"commit refs/heads/main\n{person}\ndata {len(message)}\n{message}\n"

    def write(number: int, version: int) -> str:
        text = content_of(number, version)
        return f"M 100644 inline {path_of(number, 'csrc')}\ndata {len(text)}\n{text}\n"

    yield commit(0)
    yield from (write(number, 0) for number in range(files))
    for version in range(1, commits):
        yield commit(version)
        edited = range(version * FILES_PER_COMMIT, (version + 1) * FILES_PER_COMMIT)
        yield from (write(number * 7 % files, version) for number in edited)
    yield commit(commits) + "R csrc kernels\n"


def make_workspace(root: Path, files: int, commits: int) -> None:
    git = ["git", "-C", str(root / "fork")]
    (root / "fork").mkdir()
    subprocess.run([*git, "init", "--quiet", "--bare", "--initial-branch=main"], check=True)
    stream = "".join(history(files, commits)).encode()
    subprocess.run([*git, "fast-import", "--quiet"], input=stream, check=True)
    first = subprocess.check_output([*git, "rev-list", "--max-parents=0", "main"], text=True)
    recipe = {
        "format": 1,
        "wheel": {"name": "big", "version": "1"},
        "source": {"git": "../../fork", "commit": first.strip()},
        "library": {"module": "big", "backend": "cpu", "include": ["csrc"]},
        "units": [{"sources": ["csrc/**/*.cpp"]}],
    }
    for folder in ("kernels/big", "patches/big"):
        (root / folder).mkdir(parents=True)
    (root / "kernels/big/kernel.toml").write_text(tomlkit.dumps(recipe))
    for number in range(0, 10, 2):
        path, lines = path_of(number, "csrc"), content_of(number, 0).split("\n")
        hunk = f"@@ -1,2 +1,3 @@\n {lines[0]}\n+#include <cstdint>\n {lines[1]}\n"
        (root / f"patches/big/{number}.patch").write_text(f"--- a/{path}\n+++ b/{path}\n{hunk}")


def dry_run(checkout: Path, root: Path, files: int, commits: int) -> float:
    command = [sys.executable, "-m", "build_tools", "-C", str(root), "bump", "--pin", "latest"]
    environment = os.environ | {"KERNEL_WHEELS_CACHE": str(root / f"cache-{checkout.name}")}
    started = time.perf_counter()
    output = subprocess.check_output(
        [*command, "--dry-run", "--json"], cwd=checkout, env=environment, stderr=subprocess.DEVNULL
    )
    seconds = time.perf_counter() - started
    report = json.loads(output)
    found = len(report["sources"]["moved"]), len(report["commits"])
    if found != (files, commits) or {p["status"] for p in report["patches"]} != {"rebased"}:
        raise SystemExit(f"the report is wrong: {found}, {report['patches']}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--commits", type=int, default=1_000)
    parser.add_argument("--against", type=Path, metavar="DIR", help="also time this other checkout")
    arguments = parser.parse_args()
    checkouts = [Path(__file__).resolve().parents[2], *filter(None, [arguments.against])]
    print("| Checkout | Files | Commits | Empty cache | Sources cached |\n|---|---|---|---|---|")
    for scale in (1, 10):
        size = arguments.files * scale, arguments.commits * scale
        with tempfile.TemporaryDirectory() as scratch:
            make_workspace(Path(scratch), *size)
            # The checkouts take turns, so that both see the same load.
            runs = [[dry_run(c, Path(scratch), *size) for c in checkouts] for _ in range(1 + RUNS)]
        for checkout, (cold, *cached) in zip(checkouts, zip(*runs, strict=True), strict=True):
            times = f"{cold:.1f} s | {statistics.median(cached):.1f} s"
            print(f"| {checkout.name} | {size[0]:,} | {size[1]:,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
