"""What the index knows of each wheel: its audit, and the smoke reports that name its hash."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from build_tools._audit.audit import audit_contents
from build_tools._audit.claims import check_file_name
from build_tools._util.errors import BuildError, InputError
from build_tools._util.reporter import Reporter
from build_tools._util.text import read_user_text
from build_tools._wheel.contents import read_contents

FOREIGN_VARIANT = "other"
# A variant becomes a folder of the index, so it must not collide with the index's own files.
_VARIANT = re.compile(r"(?!(files|index\.html|catalog\.json)$)[a-z][a-z0-9.-]*")


@dataclass(frozen=True)
class Smoked:
    arch: str
    status: str  # passed or failed
    device: str
    torch: str
    cases: int


@dataclass(frozen=True, kw_only=True)
class Listed:
    filename: str
    project: str
    version: str
    variant: str
    sha256: str
    size: int
    metadata: str
    requires_python: str | None
    torch: str
    archs: list[str]
    devices: list[str]


def describe_wheel(wheel: Path) -> Listed:
    try:
        project, version, _, _ = parse_wheel_filename(wheel.name)
    except (InvalidWheelFilename, ValueError) as error:
        raise InputError(f"{wheel} is not named as a wheel must be: {error}") from error
    contents = read_contents(wheel, with_sha256=True)
    if problems := "".join(f"\n  {finding.message}" for finding in check_file_name(contents)):
        raise BuildError(
            f"the name of {wheel} disagrees with its metadata, so nothing was published. "
            f"Build it again in place of renaming it:{problems}"
        )
    report = audit_contents(contents)
    if report.errors:
        raise BuildError(f"{wheel} fails its audit, so nothing was published:{report.error_lines}")
    variant = contents.record["variant"]["name"] if contents.record else ""
    metadata = (contents.info("METADATA") or b"").decode(errors="surrogateescape")
    fields = contents.headers("METADATA")
    torch = (
        text
        for text in map(str, fields.get_all("Requires-Dist", []))
        if re.match(r"torch\b(?![-_.])", text)
    )
    return Listed(
        filename=wheel.name,
        project=project,
        version=str(version),
        variant=variant if _VARIANT.fullmatch(variant) else FOREIGN_VARIANT,
        sha256=contents.sha256,
        size=report.size,
        metadata=metadata,
        requires_python=fields["Requires-Python"] and str(fields["Requires-Python"]),
        torch=next(torch, ""),
        archs=list(report.archs),
        devices=list(report.devices),
    )


def smoke_results(files: Iterable[Path], reporter: Reporter) -> Iterator[tuple[str, Smoked]]:
    """By the wheel's hash. What did not run is no result."""
    for file in files:
        try:
            report = json.loads(read_user_text(file, limit_mib=64))
            if isinstance(report, dict) and report.get("sha256"):
                yield from [
                    (str(report["sha256"]), r) for run in report["runs"] for r in _results(run)
                ]
        except (InputError, ValueError, KeyError, TypeError, RecursionError) as error:
            reporter.warn(f"{file} is passed over, since it is no whole smoke report: {error}")


def _results(run: dict[str, Any]) -> Iterator[Smoked]:
    begun = [case for case in run["cases"] if case["checks"]]
    for arch, device in dict.fromkeys((case["arch"], case["device"]) for case in begun):
        statuses = [case["status"] for case in begun if case["arch"] == arch]
        status = (
            "failed" if "failed" in statuses else "passed" if {*statuses} == {"passed"} else None
        )
        if status:
            yield Smoked(str(arch), status, str(device), str(run["torch"]), statuses.count(status))
