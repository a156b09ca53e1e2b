"""What a wheel says of itself, and whether its files bear that out."""

import base64
import csv
import email
import io
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, parse_tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from build_tools._audit.contents import Contents
from build_tools._audit.findings import Finding, megabytes, warning
from build_tools._text import listing

_USUAL_LIMIT = 100e6  # PyPI's, until a project asks for more
_UNHASHED = ("/RECORD", "/RECORD.jws", "/RECORD.p7s")


@dataclass(frozen=True)
class Claims:
    tags: frozenset[Tag]
    torch: SpecifierSet  # empty if it allows any


def read_claims(contents: Contents) -> tuple[Claims, list[Finding]]:
    findings = [
        Finding("metadata", f"the wheel has no .dist-info/{name}")
        for name in ("METADATA", "WHEEL", "RECORD")
        if contents.info(name) is None
    ]
    metadata, wheel = (
        email.message_from_bytes(contents.info(n) or b"") for n in ("METADATA", "WHEEL")
    )
    stated: set[Tag] = set()
    torch = SpecifierSet()
    try:
        stated.update(
            tag for text in wheel.get_all("Tag", []) for tag in parse_tag(str(text).strip())
        )
        for requirement in map(Requirement, map(str, metadata.get_all("Requires-Dist", []))):
            if requirement.name.lower() == "torch" and "extra" not in str(requirement.marker):
                torch &= requirement.specifier
    except (InvalidRequirement, ValueError) as error:
        findings.append(Finding("metadata", f"its metadata cannot be read: {error}"))
    try:
        tags = parse_wheel_filename(contents.path.name)[3]
    except (InvalidWheelFilename, ValueError):
        return Claims(frozenset(stated), torch), findings
    if tags != stated and stated:
        inside, outside = (listing(sorted(map(str, side))) for side in (stated, tags))
        findings.append(warning("metadata", f"its name says {outside}, but WHEEL says {inside}"))
    return Claims(tags, torch), findings


def check_record(contents: Contents) -> Iterator[Finding]:
    text = contents.info("RECORD")
    if text is None:
        return
    try:
        rows = {
            row[0]: row[1:] for row in csv.reader(io.StringIO(text.decode(), newline="")) if row
        }
    except (csv.Error, UnicodeDecodeError) as error:
        yield Finding("record", f"RECORD cannot be read: {error}")
        return
    problems: dict[str, list[str]] = {
        "lists files that the wheel lacks": [
            p for p in rows if p not in contents.members and p[-1:] != "/"
        ],
        "does not list": [],
        "has another hash or size for": [],
    }
    for path, member in contents.members.items():
        digest = base64.urlsafe_b64encode(member.sha256).rstrip(b"=").decode()
        if path.endswith(_UNHASHED) and ".dist-info/" in path:
            continue
        if path not in rows:
            problems["does not list"].append(path)
        elif rows[path] not in ([f"sha256={digest}", str(member.size)], [f"sha256={digest}", ""]):
            problems["has another hash or size for"].append(path)
    yield from (
        Finding("record", f"RECORD {what}: {listing(paths)}")
        for what, paths in problems.items()
        if paths
    )


def check_size(contents: Contents, limit_mb: float | None) -> Iterator[Finding]:
    size = contents.path.stat().st_size
    limit = _USUAL_LIMIT if limit_mb is None else limit_mb * 1e6
    if size > limit and (contents.is_wheel or limit_mb is not None):
        members = sorted(contents.members.items(), key=lambda item: -item[1].stored_size)[:5]
        largest = ", ".join(f"{path} ({megabytes(member.stored_size)})" for path, member in members)
        whose = "PyPI's usual limit" if limit_mb is None else "the limit"
        message = f"it has {megabytes(size)}, over {whose} of {limit / 1e6:g} MB."
        message += f" Largest: {largest}" * bool(largest)
        yield Finding("size", message, "warning" if limit_mb is None else "error")
