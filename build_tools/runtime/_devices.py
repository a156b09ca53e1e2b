"""Checks the wheel against torch, the machine and a device. Each problem is one sentence."""

import importlib
import re
from pathlib import Path
from typing import Any, Protocol, cast

import torch

from ._record import Record


class LoadChecks(Protocol):
    """A backend's `load_checks.py`. A problem is a sentence without the wheel as its subject."""

    DEVICE_TYPE: str  # torch's name
    DEVICE_KIND: str  # for messages

    def before_loading(self, record: Record, folder: Path) -> str | None:
        """Prepares the process. A problem makes the import fail."""

    def machine_problem(self, record: Record) -> str | None:
        """Why no device here can run the wheel."""

    def match_device(self, record: Record, device: Any) -> tuple[str, str, list[str], str | None]:
        """The device's capability and full name, the archs that run on it, and any problem."""


def device_type(record: Record) -> str:
    return checks.DEVICE_TYPE if (checks := _load_checks(record)) else "cpu"


def import_problem(record: Record, folder: Path) -> str | None:
    checks = _load_checks(record)
    return _sentence(
        record, _torch_problem(record) or (checks and checks.before_loading(record, folder))
    )


def machine_problem(record: Record) -> str | None:
    checks = _load_checks(record)
    return _sentence(record, _torch_problem(record) or (checks and checks.machine_problem(record)))


def describe_device(record: Record, index: int) -> dict[str, Any]:
    checks = _load_checks(record)
    assert checks
    device = getattr(torch, checks.DEVICE_TYPE).get_device_properties(index)
    capability, name, archs, problem = checks.match_device(record, device)
    if record["archs"] and not archs:
        built = ", ".join(record["archs"])
        problem = f"holds no code for this {checks.DEVICE_KIND}, {name}: it was built for {built}."
    return {
        "device": f"{checks.DEVICE_TYPE}:{index}",
        "name": device.name,
        "capability": capability,
        "unfit": _sentence(record, problem),
        "archs": archs,
    }


def _load_checks(record: Record) -> LoadChecks | None:
    if record["backend"] == "cpu":
        return None
    return cast(LoadChecks, importlib.import_module("._load_checks", __package__))


def _sentence(record: Record, problem: object) -> str | None:
    return f"{record['wheel']} {record['version']} {problem}" if problem else None


def _torch_problem(record: Record) -> str | None:
    version, release = str(torch.__version__), ".".join([*record["torch"].split("."), "0"][:3])
    if record.get("abi") == "libtorch":
        built = _torch_build(record.get("torch_build") or release)
        if _torch_build(version) != built:
            return (
                f"was built against torch {built} and runs on no other, "
                f"but this is torch {version}."
            )
    if _minor_version(version) < _minor_version(release):
        return f"needs torch {record['torch']} or newer, but this is torch {version}."
    return None


def _torch_build(version: str) -> str:
    """A release has one C++ ABI whatever its local version. Each nightly build has its own."""
    release = re.fullmatch(r"(\d+\.\d+\.\d+)(\.post\d+)?(\+.*)?", version)
    return release[1] if release else version


def _minor_version(text: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", text)[:2]]
