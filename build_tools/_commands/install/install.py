"""Installs the wheel of an index that fits this machine."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from build_tools._commands.install.choose import Candidate, judge
from build_tools._commands.install.installer import Installer, install_command, install_file
from build_tools._commands.install.machine import Machine, ask_machine, find_python
from build_tools._commands.install.remote import RemoteIndex
from build_tools._commands.publish.catalog import FOREIGN_VARIANT, IndexedWheel, needs_of
from build_tools._recipe import values
from build_tools._util import InputError, Reporter, ToolchainError, listing, suggest


@dataclass(frozen=True)
class InstallResult:
    python: str
    machine: str  # its torch and devices, in words
    candidates: tuple[Candidate, ...]  # the best comes first
    installed: bool = False

    @property
    def chosen(self) -> Candidate | None:
        return next((candidate for candidate in self.candidates if candidate.fits), None)

    @property
    def ok(self) -> bool:
        return self.chosen is not None

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "python": self.python,
            "machine": self.machine,
            "wheel": self.chosen and self.chosen.filename,
            "installed": self.installed,
            "candidates": [candidate.as_json() for candidate in self.candidates],
        }


def install(
    package: str,
    index_url: str,
    *,
    python: str | os.PathLike[str] | None = None,
    installer: Installer = "auto",
    dry_run: bool = False,
    no_deps: bool = False,
    reporter: Reporter | None = None,
) -> InstallResult:
    """If no wheel fits, nothing is installed and nothing is raised: check the result's `ok`."""
    reporter, target = reporter or Reporter(), find_python(python)
    wanted = Requirement(values.option("PACKAGE", package, values.requirement))
    values.option("--installer", installer, values.one_of("auto", "pip", "uv"))
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-install-") as scratch:
        index = RemoteIndex.at(index_url, Path(scratch))
        wheels = {wheel["filename"]: wheel for wheel in _wheels_of(wanted, index, reporter)}
        known = {name: wheel["needs"] for name, wheel in wheels.items() if wheel["needs"]}
        machine = ask_machine(target, list(known.values()))
        if machine["torch"] is None:
            raise ToolchainError(
                f"{target} cannot import torch: {machine['why_no_torch']}. "
                "Install the torch for your hardware first, since it decides which wheel fits."
            )
        verdicts, smoked = (
            dict(zip(known, machine["verdicts"], strict=True)),
            index.catalog["smoked"],
        )
        judged = (
            judge(wheel, verdicts.get(name), machine, smoked.get(wheel["sha256"], []))
            for name, wheel in wheels.items()
        )
        ranked = tuple(sorted(judged, key=lambda candidate: candidate.rank, reverse=True))
        result = InstallResult(target, _in_words(machine), ranked)
        if dry_run or result.chosen is None:
            return result
        command, keep = install_command(target, installer), Path(scratch, "constraints.txt")
        keep.write_text(f"torch=={machine['torch'].partition('+')[0]}\n")  # the choice rests on it
        options = ["--no-deps"] if no_deps else ["--constraint", str(keep)]
        with reporter.step(f"{wanted.name}: install"):
            file = index.download(wheels[result.chosen.filename])
            install_file(command, file, *options)
    return replace(result, installed=True)


def _wheels_of(
    wanted: Requirement, index: RemoteIndex, reporter: Reporter
) -> Iterator[IndexedWheel]:
    name, listed = canonicalize_name(wanted.name), index.catalog["wheels"]
    if not (own := [wheel for wheel in listed if wheel["project"] == name]):
        projects = sorted({wheel["project"] for wheel in listed})
        raise InputError(f"the index has no {name}. {suggest(name, projects)}")
    versions = list(dict.fromkeys(wheel["version"] for wheel in own))
    if not (allowed := set(wanted.specifier.filter(versions))):
        raise InputError(f"the index has no {wanted}. It has {listing(versions)}.")
    for wheel in (wheel for wheel in own if wheel["version"] in allowed):
        if wheel["needs"] is None and wheel["variant"] != FOREIGN_VARIANT:
            reporter.note(
                f"reading {wheel['filename']}, since the catalog does not say what it needs"
            )
            wheel = wheel | {"needs": needs_of(index.download(wheel))}
        yield wheel


def _in_words(machine: Machine) -> str:
    found = (device for verdict in machine["verdicts"] for device in verdict["devices"])
    devices = list(dict.fromkeys(f"{d['name']} ({d['capability']})" for d in found))
    cuda = f" for CUDA {machine['torch_cuda']}" if machine["torch_cuda"] else ""
    return ", ".join([f"{machine['processor']}, torch {machine['torch']}{cuda}", *devices])
