"""Where a wheel claims to work, by its file name and metadata, and whether those two agree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, parse_tag
from packaging.utils import canonicalize_name, canonicalize_version, parse_wheel_filename

from build_tools._audit.findings import Finding, warning
from build_tools._audit.loader import SCHEMES
from build_tools._util import listing
from build_tools._wheel.contents import Contents

_PYTHON_MINORS = range(2, 40)
_MACHINE = re.compile(r"(?:(?:many|musl)linux(?:_\d+_\d+|\d+)|linux)_(\w+)")


@dataclass(frozen=True)
class Claims:
    """They are empty for a library that is audited without a wheel."""

    name: str | None = None
    tags: frozenset[Tag] = frozenset()
    requires_python: SpecifierSet | None = None
    requirements: tuple[Requirement, ...] = ()

    @property
    def platforms(self) -> list[str]:
        return sorted({tag.platform for tag in self.tags})

    @property
    def machines(self) -> list[str]:
        return sorted(set(filter(None, map(machine_of, self.platforms))))

    def pythons(self, tag: Tag) -> list[int]:
        """The minor versions of Python 3 that would install the wheel with this tag."""
        match = re.fullmatch(r"([a-z]+)3(\d{0,3})", tag.interpreter)
        if not match:
            return []
        oldest = int(match[2] or 0)
        is_open = match[1] == "py" or tag.abi.startswith("abi3")
        minors = (m for m in _PYTHON_MINORS if m == oldest or (is_open and m > oldest))
        wanted = self.requires_python or SpecifierSet()
        return [minor for minor in minors if allows_minor(wanted, f"3.{minor}")]

    def requirement_sets(self) -> list[list[Requirement]]:
        """The requirements without extras, for each Python and CPU that the tags allow."""
        hosts = {(m, machine_of(tag.platform)) for tag in self.tags for m in self.pythons(tag)}
        plain = [r for r in self.requirements if not r.marker]
        marked = [r for r in self.requirements if r.marker and not is_extra(r)]
        if not (marked and hosts):
            return [plain + marked]
        return [plain + [r for r in marked if _applies(r, *host)] for host in hosts]

    def torch_ranges(self) -> list[SpecifierSet | None]:
        """The torch versions that each requirement set allows. None if it does not need torch."""
        ranges = set()
        for requirements in self.requirement_sets():
            own = [str(r.specifier) for r in requirements if canonicalize_name(r.name) == "torch"]
            ranges.add(SpecifierSet(",".join(own)) if own else None)
        return sorted(ranges, key=str)


def allows_minor(wanted: SpecifierSet, minor: str) -> bool:
    """Whether it allows any version of a minor release such as "2.10", even a pre-release."""
    named = (specifier.version.removesuffix(".*") for specifier in wanted)
    own = [version for version in named if re.match(rf"{re.escape(minor)}(?!\d)", version)]
    return any(wanted.filter([f"{minor}.0", f"{minor}.1", f"{minor}.99", *own], prereleases=True))


def machine_of(platform: str) -> str | None:
    match = _MACHINE.fullmatch(platform)
    return match[1] if match else None


def is_extra(requirement: Requirement) -> bool:
    return re.search(r"\bextra\b", str(requirement.marker)) is not None


def _applies(requirement: Requirement, minor: int, machine: str | None) -> bool:
    assert requirement.marker
    environment = {
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
        "platform_machine": machine or "x86_64",
    }
    try:
        return requirement.marker.evaluate(environment)
    except (ValueError, KeyError):
        return True  # the marker compares values that cannot be compared


def read_claims(contents: Contents) -> tuple[Claims, list[Finding]]:
    findings = [
        Finding("metadata", f"the wheel has no .dist-info/{name}")
        for name in ("METADATA", "WHEEL", "RECORD")
        if contents.info(name) is None
    ]
    metadata = contents.headers("METADATA")
    tags: frozenset[Tag] = frozenset()
    python, requirements = None, []
    try:
        tags = _stated_tags(contents)
        requirements = [Requirement(str(text)) for text in metadata.get_all("Requires-Dist", [])]
    except ValueError as error:
        findings.append(Finding("metadata", f"its metadata cannot be read: {error}"))
    try:
        python = SpecifierSet(str(metadata.get("Requires-Python", "")))
    except ValueError as error:
        findings.append(warning("metadata", f"installers ignore its Requires-Python: {error}"))
    try:
        tags = parse_wheel_filename(contents.path.name)[3]
    except ValueError:
        findings.append(warning("metadata", "invalid file name; using the tags in WHEEL"))
    else:
        findings += check_file_name(contents)
    claims = Claims(canonicalize_name(str(metadata["Name"])), tags, python, tuple(requirements))
    if any(map(Claims().pythons, tags)) and not any(map(claims.pythons, tags)):
        findings.append(Finding("metadata", f"no Python version fits its tags and {python}"))
    return claims, [*findings, *_check_layout(contents)]


def check_file_name(contents: Contents) -> Iterator[Finding]:
    """Compares the file name with the metadata. It is an error if pip or uv would refuse it."""
    name, version, _, tags = parse_wheel_filename(contents.path.name)
    metadata, release = contents.headers("METADATA"), canonicalize_version(version)
    if contents.info("METADATA") is not None:
        stated_name, stated_version = (str(metadata[key]).strip() for key in ("Name", "Version"))
        if canonicalize_name(stated_name) != name:
            yield Finding("metadata", f"its file name says {name}, but METADATA says {stated_name}")
        if canonicalize_version(stated_version) != release:
            yield Finding(
                "metadata",
                f"its file name says version {version}, but METADATA says {stated_version}",
            )
    for folder in _top_folders(contents, ".dist-info"):
        project, _, number = folder.removesuffix(".dist-info").rpartition("-")
        if (canonicalize_name(project), canonicalize_version(number)) != (name, release):
            message = f"its file name says {name} {version}, but its metadata is in {folder}"
            is_found = canonicalize_name(folder).startswith(name)
            yield warning("metadata", message) if is_found else Finding("metadata", message)
    try:
        stated = _stated_tags(contents)
    except ValueError:
        return  # `read_claims` reports it
    if tags != stated and contents.info("WHEEL") is not None:
        inside, outside = (listing(sorted(map(str, side))) or "no tag" for side in (stated, tags))
        yield warning("metadata", f"its file name says {outside}, but WHEEL says {inside}")


def _check_layout(contents: Contents) -> Iterator[Finding]:
    """Other reasons for which an installer refuses a wheel."""
    if len(folders := _top_folders(contents, ".dist-info")) > 1:
        yield Finding("metadata", f"it has more than one .dist-info folder: {listing(folders)}")
    version = str(contents.headers("WHEEL")["Wheel-Version"]).strip()
    if contents.info("WHEEL") is not None and not re.fullmatch(r"[01](\.\d+)*", version):
        yield Finding("metadata", f"installers need Wheel-Version 1.x, but WHEEL says {version}")
    parts = (path.split("/") for path in contents.members)
    data = (part for part in parts if part[0].endswith(".data"))
    if misplaced := ["/".join(p) for p in data if len(p) < 3 or p[1] not in SCHEMES]:
        yield Finding("metadata", f"installers cannot place these files: {listing(misplaced, 3)}")


def _top_folders(contents: Contents, ending: str) -> Sequence[str]:
    tops = {path.partition("/")[0] for path in contents.members}
    return sorted(top for top in tops if top.endswith(ending))


def _stated_tags(contents: Contents) -> frozenset[Tag]:
    lines = contents.headers("WHEEL").get_all("Tag", [])
    return frozenset(tag for line in lines for tag in parse_tag(str(line).strip()))
