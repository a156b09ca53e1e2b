"""Runs each package's tests on our wheel and on its own pybind build, on a GPU machine.

    python benchmarks/forks/run_tests.py OUT [NAME…]

OUT comes from add_and_build.py. It needs torch, nvcc, pytest-xdist and what the packages import.
A pybind wheel is kept in OUT/NAME/pybind, so that a second run need not compile it. To compile
it on a machine without a GPU, name one arch in TORCH_CUDA_ARCH_LIST; torchlpc then leaves out
its CUDA code.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import torch

HERE = Path(__file__).resolve().parent


def run(command: list[str | Path], cwd: Path, env: dict[str, str], log: Path) -> None:
    with log.open("w") as file:
        subprocess.run(
            command, cwd=cwd, env=os.environ | env, stdout=file, stderr=file, check=False
        )


def pybind_wheel(folder: Path, source: Path, fork: dict[str, Any]) -> Path | None:
    if not any(folder.glob("pybind/*.whl")):
        capability = os.environ.get("TORCH_CUDA_ARCH_LIST")
        capability = capability or "{}.{}".format(*torch.cuda.get_device_capability())
        nvcc = [sys.executable, str(HERE / "one_arch.py"), capability.replace(".", "")]
        env = {
            "TORCH_CUDA_ARCH_LIST": capability,
            "PYTORCH_NVCC": shlex.join(nvcc),
            **fork.get("pybind_env", {}),
        }
        pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation"]
        pip += ["--no-deps", "--no-index"]
        run([*pip, "-w", folder / "pybind", "."], source, env, folder / "pybind-build.log")
    return next(folder.glob("pybind/*.whl"), None)


def outcomes(folder: Path, fork: dict[str, Any], side: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with tarfile.open(folder / "sdist.tar.gz") as archive:
            archive.extractall(scratch / "source", filter="data")
        [source] = (scratch / "source").iterdir()
        wheel = next(folder.glob("*.whl")) if side == "ours" else pybind_wheel(folder, source, fork)
        if wheel is None:
            return {"its own build": "failure"}
        if not torch.cuda.is_available():
            return {"all tests": "not run (no GPU)"}
        # Run outside the source folder, or its packages would be imported instead of the wheel's.
        site, work = scratch / "site", scratch / "work"
        zipfile.ZipFile(wheel).extractall(site)
        shutil.copytree(HERE / "checks", work / "checks")
        if (source / "tests").is_dir():
            shutil.copytree(source / "tests", work / "tests")
        for path, text in fork.get("placeholder", {}).items():
            (site / path).parent.mkdir(exist_ok=True)
            (site / path).write_text(text)
        for path, text in fork.get("test_helpers", {}).items():  # that the sdist lacks
            (work / "tests" / path).write_text(text)
        report = scratch / "report.xml"
        workers = f"-n{fork.get('workers', 0)}"
        pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short"]
        pytest += [workers, f"--junitxml={report}"]
        env = {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1", **fork.get("test_env", {})}
        if "sample" in fork:
            shutil.copy(HERE / "seeded_sample.py", site)
            pytest += ["-p", "seeded_sample"]
            env["TEST_SAMPLE"] = json.dumps(fork["sample"])
        run([*pytest, *fork["tests"]], work, env, folder / f"{side}-tests.log")
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
        return {
            f"{case.get('classname')}::{case.get('name')}": next((c.tag for c in case), "passed")
            for case in cases
        }


def compare(out: Path, name: str, fork: dict[str, Any]) -> None:
    sides = ("ours", "pybind") if fork.get("compare", True) else ("ours",)
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda side: outcomes(out / name, fork, side), sides))
    summary: dict[str, Any] = {s: Counter(o.values()) for s, o in zip(sides, found, strict=True)}
    if len(found) == 2:
        ours, pybind = found
        differing = sorted(test for test in ours | pybind if ours.get(test) != pybind.get(test))
        summary |= {"differing": len(differing), "such_as": differing[:3]}
    print(json.dumps({name: summary}), flush=True)


if __name__ == "__main__":
    forks, built = json.loads((HERE / "forks.json").read_text()), Path(sys.argv[1]).resolve()
    testable = (name for name, fork in forks.items() if "tests" in fork)
    names = sys.argv[2:] or [name for name in testable if (built / name / "sdist.tar.gz").exists()]
    with ThreadPoolExecutor(len(names)) as packages:
        list(packages.map(lambda name: compare(built, name, forks[name]), names))
