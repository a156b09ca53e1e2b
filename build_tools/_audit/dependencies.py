"""The libraries that a wheel's dependencies provide, read from what `--with` names."""

import email
import importlib.metadata
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from build_tools._audit.claims import Claims, is_extra
from build_tools._audit.loader import SITE, File, installed_path, normalized, parents
from build_tools._audit.rules import rules
from build_tools._binaries.elf import Span
from build_tools._binaries.linkage import linkage_of
from build_tools._binaries.segments import Segments
from build_tools._util import InputError, log
from build_tools._wheel.archive import Archive, reporting_damage
from build_tools._wheel.binary import host_of

LIBRARY_NAME = re.compile(r"\.so(\.\d+)*$")
_SEARCHED = "/library-path"  # the imaginary place of a plain folder's libraries

Reader = Callable[[str], File | None]  # given the path as installed


@dataclass(frozen=True)
class Distribution:
    name: str  # empty for a plain folder
    version: str
    requires: Sequence[str]
    libraries: Mapping[str, Reader]  # by path as installed


class Dependencies:
    def __init__(self, given: Iterable[Distribution], claims: Claims, uses_torch: bool) -> None:
        """Only packages that the wheel requires count. For a library without a wheel, all do."""
        given = list(given)
        known = {d.name: d for d in reversed(given) if d.name and d.name != claims.name}
        wanted = [r for requirements in claims.requirement_sets() for r in requirements]
        _require_allowed_versions(known, wanted)
        wanted += [Requirement("torch")] if uses_torch else []
        wanted += [] if claims.name else map(Requirement, known)
        self.seen, lacking = _required(wanted, known)
        self.unseen = sorted(lacking - {"torch", claims.name, *rules()["brings_no_library"]})
        for name in self.seen:
            log.debug("--with: using %s, because the wheel depends on it", name)
        taken = [*(d for d in given if not d.name), *(known[name] for name in self.seen)]
        self._readers = {path: read for d in taken for path, read in d.libraries.items()}
        self._files: dict[str, File | None] = {}
        self.paths = {posixpath.basename(path): path for path in reversed(self._readers)}
        self.folders = {folder for path in self._readers for folder in parents(path)}

    def at(self, path: str) -> File | None:
        if path in self._readers and path not in self._files:
            self._files[path] = self._readers[path](path)
        return self._files.get(path)

    def named(self, name: str) -> File | None:
        return self.at(self.paths[name]) if name in self.paths else None

    def all(self) -> Iterator[File]:
        return filter(None, map(self.at, self._readers))


def is_on_library_path(file: File) -> bool:
    return file.path.startswith(f"{_SEARCHED}/")


def read_distributions(path: Path) -> list[Distribution]:
    if path.is_file():
        return [_of_wheel(path)]
    if not path.is_dir():
        raise InputError(f"--with: there is no wheel or folder at {path}")
    sites = [str(site) for site in (path, *path.glob("lib*/python3*/site-packages"))]
    if found := [d for d in importlib.metadata.distributions(path=sites) if d.read_text("RECORD")]:
        return list(map(_of_installed, found))
    libraries: dict[str, Reader] = {
        f"{_SEARCHED}/{file.name}": partial(_read_file, file)
        for file in sorted(path.iterdir())
        if LIBRARY_NAME.search(file.name)
    }
    if not libraries:
        raise InputError(
            f"--with: {path} has no installed packages and no shared libraries. Give a wheel, "
            "a Python environment, or the folder that contains the libraries."
        )
    return [Distribution("", "", (), libraries)]


def _of_installed(found: importlib.metadata.Distribution) -> Distribution:
    names = (line.partition(",")[0] for line in (found.read_text("RECORD") or "").splitlines())
    libraries: dict[str, Reader] = {
        normalized(f"{SITE}/{name}"): partial(_read_file, Path(str(found.locate_file(name))))
        for name in filter(LIBRARY_NAME.search, names)
    }
    return _distribution(found.read_text("METADATA") or "", libraries)


def _of_wheel(wheel: Path) -> Distribution:
    with reporting_damage(wheel):
        archive = Archive(wheel)  # it stays open, because its libraries are read only on demand
        names = archive.namelist()
        found = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        if not found:
            raise InputError(f"--with: {wheel} has no .dist-info/METADATA, so it is not a wheel")
        metadata = archive.read(found[0]).decode(errors="replace")
    libraries: dict[str, Reader] = {
        installed_path(name): partial(_read_member, wheel, archive, name)
        for name in filter(LIBRARY_NAME.search, names)
    }
    return _distribution(metadata, libraries)


def _distribution(metadata: str, libraries: Mapping[str, Reader]) -> Distribution:
    fields = email.message_from_string(metadata)
    requires = list(map(str, fields.get_all("Requires-Dist", [])))
    name = canonicalize_name(str(fields["Name"]))
    return Distribution(name, str(fields["Version"]), requires, libraries)


def _read_file(file: Path, path: str) -> File | None:
    try:
        with file.open("rb") as stream:
            return _read(Span.of_file(stream), path, str(file))
    except OSError:
        return None  # a dangling link, or a file that was removed


def _read_member(wheel: Path, archive: Archive, name: str, path: str) -> File | None:
    with reporting_damage(wheel), tempfile.TemporaryFile() as copy:
        copy.writelines(archive.chunks(archive.getinfo(name)))
        copy.flush()
        return _read(Span.of_file(copy), path, f"{name} of {wheel.name}")


def _read(span: Span, path: str, shown_as: str) -> File | None:
    try:
        return File(path, shown_as, host_of(span), linkage_of(Segments(span)), is_own=False)
    except ValueError:
        return None  # such as a linker script; the library then counts as not read


def _require_allowed_versions(known: Mapping[str, Distribution], wanted: list[Requirement]) -> None:
    """It is not the wheel's fault if it fails beside a version that it rules out."""
    for name, found in known.items():
        own = [r for r in wanted if canonicalize_name(r.name) == name]
        if own and not any(any(r.specifier.filter([found.version], prereleases=True)) for r in own):
            raise InputError(
                f"--with gives {name} {found.version}, but the wheel requires {own[0]}. "
                "Give a version that it allows."
            )


def _required(
    wanted: Iterable[Requirement], known: Mapping[str, Distribution]
) -> tuple[list[str], set[str]]:
    """The packages in `known` that are required, even indirectly, and the names of the others."""
    pending = [(requirement, True) for requirement in wanted]
    done: dict[tuple[str, str], None] = {}
    lacking = set()
    for requirement, counts in pending:
        name = canonicalize_name(requirement.name)
        if name not in known:
            lacking.update([str(name)] if counts else [])
            continue
        for extra in ("", *sorted(requirement.extras)):
            if (name, extra) not in done:
                done[name, extra] = None
                # What torch requires is covered by the rules for vendors' libraries.
                is_open = counts and name not in ("torch", *rules()["brings_no_library"])
                pending += ((r, is_open) for r in _requirements(known[name], extra))
    return list(dict.fromkeys(name for name, _ in done)), lacking


def _requirements(distribution: Distribution, extra: str) -> Iterator[Requirement]:
    try:
        for requirement in map(Requirement, distribution.requires):
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                yield requirement
    except ValueError as error:
        raise InputError(f"--with: {distribution.name}'s metadata is invalid: {error}") from error


def extra_that_may_provide(claims: Claims, library: str) -> str | None:
    """An optional dependency that is named after the library, like `foo-cu13` for `libfoo.so`."""
    word = re.split(r"[-_.\d]", library.removeprefix("lib"))[0].lower()
    optional = (r.name for r in claims.requirements if is_extra(r))
    return next((name for name in optional if len(word) > 2 and word in name.lower()), None)
