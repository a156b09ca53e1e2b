"""Runs `build` in a fresh process, and measures it."""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from peak_memory import wait_for_peak

import build_tools
from build_tools._build import provision
from build_tools._plan.request import default_cuda
from build_tools._toolchains import unlocked
from build_tools._util.cache import cache_root

ESTIMATE = re.compile(r"about (?:(\d+) min )?(\d+) s left")


@dataclass(frozen=True)
class OurBuild:
    seconds: float
    peak_bytes: int
    result: dict[str, Any]
    estimates: list[tuple[float, float]]  # when each was shown, and the end that it gave

    @property
    def wheel(self) -> Path:
        return Path(self.result["wheel"])

    def save(self, path: Path) -> None:
        """As workers.py reads it."""
        path.write_text(json.dumps({"wheels": [self.result], "estimates": self.estimates}))

    @property
    def estimate_errors(self) -> dict[str, float]:
        """How far the estimated end was from the real one, as shares of the whole build."""
        ends = [end for _, end in self.estimates]
        errors = [abs(end - self.seconds) / self.seconds for end in ends]
        jumps = (abs(b - a) / self.seconds for a, b in itertools.pairwise(ends))
        return {
            "median": statistics.median(errors),
            "worst": max(errors),
            "largest_jump": max(jumps),
        }


def install_toolchain(recipe: build_tools.Recipe) -> None:
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    build_tools.plan(recipe)
    cuda, lock = default_cuda(recipe), build_tools.load_lock(recipe)
    locked = lock.toolchains.get(provision.lock_name(recipe, cuda)) if lock else None
    provision.provisioned(recipe, provision.pin(recipe, cuda, locked, cache), cache)
    unlocked.find_sccache(cache, may_install=True)


def empty_cache(folder: Path, kept: Iterable[str] = ("toolchains", "downloads", "sources")) -> Path:
    folder.mkdir()
    for shared in kept:
        (folder / shared).symlink_to(cache_root() / shared)
    return folder


def our_build(workspace: Path, cache: Path, *arguments: str, store: Path | None = None) -> OurBuild:
    command = [sys.executable, "-m", "build_tools", "-C", str(workspace), "build", *arguments]
    command += ["--cache", str(cache), "--json"]
    env = os.environ | ({"SCCACHE_DIR": str(store)} if store else {})
    started, estimates = time.monotonic(), []
    with (
        tempfile.TemporaryFile() as said,
        (workspace / "build.log").open("ab", buffering=0) as log,
        subprocess.Popen(command, stdout=said, stderr=subprocess.PIPE, env=env) as build,
        ThreadPoolExecutor(1) as pool,
    ):
        peak = pool.submit(wait_for_peak, build)
        for line in build.stderr or ():
            log.write(line)
            if left := ESTIMATE.search(line.decode()):
                now = time.monotonic() - started
                estimates.append((now, now + 60 * int(left[1] or 0) + int(left[2])))
        seconds, peak_bytes = time.monotonic() - started, peak.result()
        said.seek(0)
        return OurBuild(seconds, peak_bytes, json.load(said)["wheels"][0], estimates)


def turn_off_compression(recipe: Path) -> None:
    document: Any = tomlkit.parse(recipe.read_text())
    document["library"]["cuda_flags"].append("--no-compress")
    recipe.write_text(tomlkit.dumps(document))


def installed_mb(wheel: Path) -> float:
    with zipfile.ZipFile(wheel) as archive:
        return sum(member.file_size for member in archive.infolist()) / 1e6


def report(**figures: object) -> None:
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 2))
    print(json.dumps(rounded), flush=True)
