"""Judges each wheel of a project for one machine, and ranks those that fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from build_tools._commands.install.machine import Machine, Verdict
from build_tools._commands.publish.catalog import IndexedWheel, Needs, SmokeResult
from build_tools._util import listing


@dataclass(frozen=True)
class Candidate:
    filename: str
    variant: str
    fits: bool
    reason: str
    rank: tuple[Any, ...] = ()  # the highest is chosen

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("filename", "variant", "fits", "reason")}


def judge(
    wheel: IndexedWheel, verdict: Verdict | None, machine: Machine, smoked: Sequence[SmokeResult]
) -> Candidate:
    name, variant, needs = wheel["filename"], wheel["variant"], wheel["needs"]
    if not (needs and verdict):
        return Candidate(name, variant, False, "not checked: kernel-wheels did not build it")
    if problem := _host_problem(wheel, machine) or _device_problem(needs, verdict, smoked):
        subject = f"{needs['wheel']} {needs['version']} "
        return Candidate(name, variant, False, f"it {problem.removeprefix(subject)}")
    devices, version = verdict["devices"], Version(wheel["version"])
    code = {d["name"]: d["archs"] for d in devices if needs["archs"]}
    runs = "".join(f", and has {listing(archs)} for {device}" for device, archs in code.items())
    rank = (
        needs["backend"] != "cpu",
        Version(version.public),
        all(any(not arch.startswith("compute_") for arch in archs) for archs in code.values()),
        sum(needs["features"].values()),
        Version(needs["cuda"] or "0").major == _torch_cuda(machine),
        version,
    )
    return Candidate(name, variant, True, f"it runs on torch {machine['torch']}{runs}", rank)


def _torch_cuda(machine: Machine) -> int | None:
    return int(machine["torch_cuda"].partition(".")[0]) if machine["torch_cuda"] else None


def _host_problem(wheel: IndexedWheel, machine: Machine) -> str | None:
    python, has = wheel["requires_python"], machine["python"]
    if python and not SpecifierSet(python).contains(has, prereleases=True):
        return f"needs Python {python}, but this is {has}."
    tag = re.search(r"manylinux_(\d+)_(\d+)_(\w+)\.whl$", wheel["filename"])
    if tag and tag[3] != machine["processor"]:
        return f"is for {tag[3]} hosts, but this one is {machine['processor']}."
    if tag and Version(machine["glibc"] or "0") < Version(f"{tag[1]}.{tag[2]}"):
        return f"needs glibc {tag[1]}.{tag[2]}, but this system has {machine['glibc'] or 'none'}."
    return None


def _device_problem(needs: Needs, verdict: Verdict, smoked: Sequence[SmokeResult]) -> str | None:
    devices = verdict["devices"]
    if problem := verdict["problem"] or next((d["unfit"] for d in devices if d["unfit"]), None):
        return problem
    if needs["archs"] and not devices:
        return f"is for {listing(needs['archs'])}, but torch finds no device here."
    names = {device["name"] for device in devices}
    if failed := next(
        (r for r in smoked if r["status"] == "failed" and r["device"] in names), None
    ):
        return f"failed its smoke test on {failed['device']}, with torch {failed['torch']}."
    return None
