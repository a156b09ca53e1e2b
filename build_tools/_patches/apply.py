"""Applies a series exactly, and names what became of each patch."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from build_tools._patches.changes import Changes, changed
from build_tools._patches.git_apply import Outcome, apply_to, named_paths
from build_tools._patches.patchfile import HUNK, Patch
from build_tools._recipe.values import tree_path
from build_tools._sources.tree import Tree
from build_tools._util.errors import InputError, PatchError
from build_tools._util.files import File
from build_tools._util.text import listing

Status = Literal["applied", "not-needed", "upstreamed", "no-effect", "target-gone", "conflict"]

# diff.mnemonicPrefix writes c/, i/, o/ or w/ in place of a/.
_GIT_PREFIXES = re.compile(rb'^(diff --git "?[aciow]/|\+\+\+ "?b/)', re.MULTILINE)
# Written under diff.noprefix: both sides have the same path.
_NO_PREFIXES = re.compile(rb"^diff --git (.+) \1$", re.MULTILINE)


@dataclass(frozen=True)
class PatchResult:
    name: str
    sha256: str
    status: Status
    detail: str
    files: tuple[str, ...] = ()  # what it changed

    @property
    def blocks(self) -> bool:
        """Whether a build would lack a change that the patch was there to make."""
        return self.status in ("target-gone", "conflict")

    def as_json(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in ("name", "status", "detail", "sha256")}


@dataclass(frozen=True)
class _Site:
    """One reading of where a diff's paths lie in the tree."""

    strip: int
    paths: Mapping[str, str]  # path in the diff -> path in the tree


def apply_series(tree: Tree, series: Iterable[Patch]) -> tuple[Tree, tuple[PatchResult, ...]]:
    results = []
    for patch in series:
        status, detail, changes = apply_patch(tree, patch)
        tree = changed(tree, changes)
        results.append(PatchResult(patch.name, patch.sha256, status, detail, tuple(changes)))
    return tree, tuple(results)


def require_unblocked(results: Sequence[PatchResult]) -> None:
    if blocked := [result for result in results if result.blocks]:
        lines = [f"{result.name}: {result.status}: {result.detail}" for result in blocked]
        raise PatchError("\n".join([*lines, "Remake the patch against the pin, or delete it."]))


def apply_patch(tree: Tree, patch: Patch) -> tuple[Status, str, Changes]:
    for condition in patch.conditions:
        try:
            objection = condition.objection(tree)
        except ValueError as error:
            raise InputError(f"{patch.path}: {error}") from error
        if objection:
            return "not-needed", f"it stands down, since {objection}", {}
    site, before = _locate(tree, patch)
    forward = _try(before, patch.diff, site.strip, reverse=False)
    if forward.files is None or forward.shifted:
        # A look-alike passage elsewhere can take the diff although its own already has it.
        backward = _try(before, patch.diff, site.strip, reverse=True)
        if backward.files is not None and (forward.files is None or not backward.shifted):
            return "upstreamed", "the pinned source already has this change", {}
    if forward.files is None:
        return (*_explain(forward, site), {})
    changes = {
        path: forward.files.get(name)
        for name, path in site.paths.items()
        if forward.files.get(name) != before.get(name)
    }
    if not changes:
        return "no-effect", "it changes no file", {}
    return "applied", f"changed {listing(list(changes), 4)}", changes


def fits(tree: Tree, patch: Patch) -> bool:
    """Whether the diff's context is anywhere in its files."""
    site, before = _locate(tree, patch)
    return _try(before, patch.diff, site.strip, reverse=False).files is not None


def _locate(tree: Tree, patch: Patch) -> tuple[_Site, dict[str, File]]:
    site = max(_sites(tree, patch), key=lambda site: _fit(tree, site))
    return site, {name: tree.file(p) for name, p in site.paths.items() if p in tree.file_set}


def _sites(tree: Tree, patch: Patch) -> Iterator[_Site]:
    """The fork's root comes first, so that it wins a tie against a nested submodule."""
    readings, complaint = {}, ""
    for strip in _strips(patch.diff):
        try:
            names = named_paths(patch.diff, strip)
            readings[strip] = {name: tree_path(name) for name in names}
        except ValueError as error:
            complaint = complaint or str(error)
    if not readings:
        raise InputError(f"{patch.path} is not a usable diff: {complaint}")
    for folder in [patch.folder] if patch.folder else ["", *tree.nested]:
        for strip, paths in readings.items():
            placed = {name: tree_path(posixpath.join(folder, p)) for name, p in paths.items()}
            yield _Site(strip, {name: tree.resolve(path) for name, path in placed.items()})


def _strips(diff: bytes) -> tuple[int, ...]:
    """How many leading folders the diff's paths may have too many."""
    if _NO_PREFIXES.search(diff):
        return (0,)
    return (1,) if _GIT_PREFIXES.search(diff) else (0, 1)


def _fit(tree: Tree, site: _Site) -> tuple[int, int]:
    paths = site.paths.values()
    return (
        sum(path in tree.file_set for path in paths),
        sum((posixpath.dirname(path) or ".") in tree.folders for path in paths),
    )


def _try(files: Mapping[str, File], diff: bytes, strip: int, reverse: bool) -> Outcome:
    outcome = apply_to(files, diff, strip, reverse)
    if outcome.files is None and any(b"\r\n" in file.content for file in files.values()):
        retried = apply_to(files, _with_crlf_hunks(diff), strip, reverse)
        return outcome if retried.files is None else retried
    return outcome


def _with_crlf_hunks(diff: bytes) -> bytes:
    """The diff as it would be for files with CRLF, which an editor or git may have undone."""
    lines = diff.split(b"\n")
    old = new = 0
    for index, line in enumerate(lines[:-1]):
        if old <= 0 and new <= 0:
            if hunk := HUNK.match(line):
                old, new = int(hunk[1] or 1), int(hunk[2] or 1)
        elif not line.startswith(b"\\"):
            old -= not line.startswith(b"+")
            new -= not line.startswith(b"-")
            if not lines[index + 1].startswith(b"\\"):
                lines[index] = (line.removesuffix(b"\r") or b" ") + b"\r"
    return b"\n".join(lines)


def _explain(failed: Outcome, site: _Site) -> tuple[Status, str]:
    gone = [
        path
        for name, path in site.paths.items()
        if f"error: {name}: No such file or directory" in failed.output
    ]
    if gone:
        return "target-gone", f"the source has no {listing(gone, 4)}"
    errors = re.findall(r"^error: (?!while searching)(.*)$", failed.output, re.MULTILINE)
    return "conflict", errors[0] if errors else failed.output.strip()
