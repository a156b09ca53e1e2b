"""What the index stores about each wheel: facts from its audit and from reports."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, cast

from packaging.utils import parse_wheel_filename

from build_tools._recipe.model import BACKENDS
from build_tools._selftest.record import Record, RecordError, Unit, checked, parse_record
from build_tools._util import BuildError, InputError, Reporter, log
from build_tools._util.text import read_user_text
from build_tools._wheel.archive import open_wheel

CATALOG, FILES = "catalog.json", "files"
FOREIGN_VARIANT = "other"
_FORMAT = 1
_VARIANT = re.compile(rf"({'|'.join(BACKENDS)})[a-z0-9.-]*")  # it becomes the name of a folder


class SmokeResult(TypedDict):
    arch: str
    status: str  # passed or failed
    device: str
    torch: str
    cases: int
    emulated: bool


class Needs(TypedDict):
    """The keys of a wheel's record by which its loader judges a machine."""

    wheel: str
    version: str
    backend: str
    abi: str
    torch: str
    torch_build: str | None
    cuda: str | None
    compression: list[str]
    features: dict[str, bool]
    archs: list[str]
    runs_on: dict[str, tuple[int, int]]
    soc_patterns: dict[str, str]
    needed_libraries: list[str]
    units: list[Unit]  # one for each set of archs


class IndexedWheel(TypedDict):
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
    needs: Needs | None  # None if it has no record, or if an earlier release listed it


class Built(TypedDict):
    """The keys of `build --json` that another build needs in order to reuse the wheel."""

    sha256: str
    warnings: list[str]


class Catalog(TypedDict):
    format: int
    wheels: list[IndexedWheel]
    smoked: dict[str, list[SmokeResult]]  # by the wheel's SHA-256
    built: dict[str, Built]  # by the hash of the inputs


def read_catalog(path: Path, origin: str | None = None) -> Catalog:
    if not path.exists():
        return {"format": _FORMAT, "wheels": [], "smoked": {}, "built": {}}
    try:
        catalog = json.loads(path.read_bytes())
        if catalog["format"] != _FORMAT:
            raise InputError(
                f"{origin or path} was written by a newer kernel-wheels. Upgrade kernel-wheels."
            )
        catalog["wheels"] = [wheel | {"needs": wheel.get("needs")} for wheel in catalog["wheels"]]
        catalog.setdefault("built", {})
        for needs in filter(None, (wheel["needs"] for wheel in catalog["wheels"])):
            needs.setdefault("compression", [])
        for results in catalog["smoked"].values():
            results[:] = (
                result | {"emulated": result.get("emulated", False)} for result in results
            )
        return cast(Catalog, checked(catalog, Catalog, "catalog"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{origin or path} is damaged: {error}. Restore it from a backup."
        ) from error


def needs_of(wheel: Path) -> Needs | None:
    with open_wheel(wheel) as archive:
        if (name := archive.record_name()) is None:
            return None
        try:
            return _needs(parse_record(archive.read(name)))
        except RecordError as error:
            raise InputError(f"{wheel.name}: {error}") from error


def _needs(record: Record) -> Needs:
    needs = cast(Needs, {key: dict(record)[key] for key in Needs.__annotations__})
    needs["units"] = list({tuple(unit["archs"]): unit for unit in needs["units"]}.values())
    return needs


def describe_wheel(wheel: Path) -> IndexedWheel:
    # Slow to import, and `install` does without them.
    from build_tools._audit.audit import audit_contents
    from build_tools._audit.claims import check_file_name
    from build_tools._wheel.contents import read_contents

    try:
        project, version, _, _ = parse_wheel_filename(wheel.name)
    except ValueError as error:
        raise InputError(f"{wheel} does not have a valid wheel file name: {error}") from error
    contents = read_contents(wheel, with_sha256=True)
    if problems := "".join(f"\n  {finding.message}" for finding in check_file_name(contents)):
        raise BuildError(
            f"the name of {wheel} disagrees with its metadata, so nothing was published. "
            f"Build it again instead of renaming it:{problems}"
        )
    report = audit_contents(contents)
    if report.errors:
        raise BuildError(f"{wheel} fails its audit, so nothing was published:{report.error_lines}")
    variant = contents.record["variant"]["name"] if contents.record else ""
    if not _VARIANT.fullmatch(variant):
        log.debug("%s goes under %r, because it records no variant", wheel.name, FOREIGN_VARIANT)
        variant = FOREIGN_VARIANT
    metadata = (contents.info("METADATA") or b"").decode(errors="surrogateescape")
    fields = contents.headers("METADATA")
    requirements = map(str, fields.get_all("Requires-Dist", []))
    torch = (text for text in requirements if re.match(r"torch\b(?![-_.])", text))
    return IndexedWheel(
        filename=wheel.name,
        project=project,
        version=str(version),
        variant=variant,
        sha256=contents.sha256,
        size=report.size,
        metadata=metadata,
        requires_python=fields["Requires-Python"] and str(fields["Requires-Python"]),
        torch=next(torch, ""),
        archs=list(report.archs),
        devices=list(report.devices),
        needs=contents.record and _needs(contents.record),
    )


@dataclass
class Reports:
    """What `smoke --json` and `build --json` wrote. Cases that did not run give no result."""

    smoked: list[tuple[str, SmokeResult]] = field(default_factory=list)  # with the wheel's SHA-256
    built: dict[str, Built] = field(default_factory=dict)


def read_reports(files: Iterable[Path], reporter: Reporter) -> Reports:
    found = Reports()
    for file in (file for file in files if file.suffix == ".json"):
        try:
            report = json.loads(read_user_text(file, limit_mib=64))
            if isinstance(report, dict) and report.get("sha256"):
                results = [result for run in report["runs"] for result in _results(run)]
                found.smoked += ((str(report["sha256"]), result) for result in results)
            elif isinstance(report, dict) and isinstance(report.get("wheels"), list):
                found.built |= dict(_builds(report["wheels"]))
        except (InputError, ValueError, KeyError, TypeError, RecursionError) as error:
            reporter.warn(f"{file} is skipped, because it is not a complete report: {error}")
    return found


def _builds(wheels: Iterable[Any]) -> Iterator[tuple[str, Built]]:
    for wheel in (w for w in wheels if isinstance(w, dict) and w.get("inputs_hash")):
        built = {key: wheel[key] for key in Built.__annotations__}
        yield str(wheel["inputs_hash"]), checked(built, Built, "wheel")


def _results(run: dict[str, Any]) -> Iterator[SmokeResult]:
    started = [case for case in run["cases"] if case["checks"]]
    for arch, device in dict.fromkeys((case["arch"], case["device"]) for case in started):
        statuses = [case["status"] for case in started if case["arch"] == arch]
        status = "failed" if "failed" in statuses else "passed"
        if status == "failed" or set(statuses) == {"passed"}:
            result = {"arch": arch, "status": status, "device": device, "torch": run["torch"]}
            result |= {"cases": statuses.count(status), "emulated": run.get("emulated", False)}
            yield checked(result, SmokeResult, "result")
