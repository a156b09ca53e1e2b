"""Applies a series of patches with `git apply`, without fuzz, and gives each patch a status."""

import itertools
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from build_tools._patches.changes import Changes, changed, write_files
from build_tools._patches.patchfile import Patch, diff_lines, patches_of
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import sources_of
from build_tools._recipe.values import tree_path
from build_tools._sources.tree import Tree
from build_tools._util import InputError, PatchError, listing, log
from build_tools._util.files import File, is_executable
from build_tools._util.git import isolated_environment
from build_tools._util.process import attempt

Status = Literal["applied", "not-needed", "upstreamed", "no-effect", "target-gone", "conflict"]

# diff.mnemonicPrefix writes c/, i/, o/ or w/ in place of a/.
_GIT_PREFIXES = re.compile(rb'^(diff --git "?[aciow]/|\+\+\+ "?b/)', re.MULTILINE)
# Written with diff.noprefix: both sides have the same path.
_NO_PREFIXES = re.compile(rb"^diff --git (.+) \1$", re.MULTILINE)


@dataclass(frozen=True)
class PatchResult:
    name: str
    sha256: str
    status: Status
    detail: str
    files: tuple[str, ...] = ()  # the files that it changed

    @property
    def blocks(self) -> bool:
        """Whether the patch failed to apply, which stops a build."""
        return self.status in ("target-gone", "conflict")

    def as_json(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in ("name", "status", "detail", "sha256")}


@dataclass(frozen=True)
class _Location:
    """One way to map a diff's paths to paths in the tree."""

    strip: int  # as in `git apply -p`
    paths: Mapping[str, str]  # path in the diff -> path in the tree

    def score(self, tree: Tree) -> tuple[int, int]:
        """How many of its files exist, and how many of their folders."""
        files = sum(path in tree.file_set for path in self.paths.values())
        folders = (posixpath.dirname(path) or "." for path in self.paths.values())
        return files, sum(folder in tree.folders for folder in folders)


@dataclass(frozen=True)
class _Outcome:
    files: Mapping[str, File] | None  # None if the diff does not apply
    output: str

    @property
    def shifted(self) -> bool:
        return "(offset " in self.output


def apply_all(
    recipe: Recipe, tree: Tree, series: Sequence[Patch], before: str | None = None
) -> tuple[Tree, tuple[PatchResult, ...]]:
    """Applies each source's patches to its folder. `before` names a source to stop at."""
    results: list[PatchResult] = []
    for source in itertools.takewhile(lambda source: source.name != before, sources_of(recipe)):
        if own := patches_of(source, series):
            patched, found = apply_series(tree.below(source.place), own)
            tree = tree.with_folder(source.place, patched)
            results += (
                replace(
                    r, name=source.patch_name(r.name), files=tuple(map(source.in_tree, r.files))
                )
                for r in found
            )
    return tree, tuple(results)


def apply_series(tree: Tree, series: Iterable[Patch]) -> tuple[Tree, tuple[PatchResult, ...]]:
    results = []
    for patch in series:
        status, detail, changes = apply_patch(tree, patch)
        log.debug("patch %s is %s (%s)", patch.name, status, detail)
        tree = changed(tree, changes)
        results.append(PatchResult(patch.name, patch.sha256, status, detail, tuple(changes)))
    return tree, tuple(results)


def require_unblocked(results: Sequence[PatchResult]) -> None:
    if blocked := [result for result in results if result.blocks]:
        lines = [f"{result.name}: {result.status}: {result.detail}" for result in blocked]
        raise PatchError("\n".join([*lines, "Fix it with `patch edit`, or delete the patch."]))


def apply_patch(tree: Tree, patch: Patch) -> tuple[Status, str, Changes]:
    for condition in patch.conditions:
        try:
            objection = condition.objection(tree)
        except ValueError as error:
            raise InputError(f"{patch.path}: {error}") from error
        if objection:
            return "not-needed", f"it is skipped, because {objection}", {}
    location, before = _locate(tree, patch)
    forward = _apply_diff(before, patch.diff, location.strip, reverse=False)
    if forward.files is None or forward.shifted:
        # The source may already have the change, while the diff matches similar code elsewhere.
        backward = _apply_diff(before, patch.diff, location.strip, reverse=True)
        if backward.files is not None and (forward.files is None or not backward.shifted):
            return "upstreamed", "the pinned source already has this change", {}
    if forward.files is None:
        return (*_failure_status(forward, location), {})
    changes = {
        path: forward.files.get(name)
        for name, path in location.paths.items()
        if forward.files.get(name) != before.get(name)
    }
    if not changes:
        return "no-effect", "it changes no file", {}
    return "applied", f"changed {listing(list(changes), 4)}", changes


def diff_applies(tree: Tree, patch: Patch) -> bool:
    """Whether the diff applies, at any offset and whatever its conditions say."""
    location, before = _locate(tree, patch)
    return _apply_diff(before, patch.diff, location.strip, reverse=False).files is not None


def _locate(tree: Tree, patch: Patch) -> tuple[_Location, dict[str, File]]:
    best = max(_possible_locations(tree, patch), key=lambda found: found.score(tree))
    return best, {name: tree.file(p) for name, p in best.paths.items() if p in tree.file_set}


def _possible_locations(tree: Tree, patch: Patch) -> Iterator[_Location]:
    """The fork's root comes first, so that it wins a tie against a nested submodule."""
    paths_by_strip, git_error = {}, ""
    for strip in _strip_levels(patch.diff):
        try:
            names = _named_paths(patch.diff, strip)
            paths_by_strip[strip] = {name: tree_path(name) for name in names}
        except ValueError as error:
            git_error = git_error or str(error)
    if not paths_by_strip:
        raise InputError(f"{patch.path} is not a valid diff: {git_error}")
    filled = (folder for folder in tree.roots if not folder.startswith("@"))
    for folder in [patch.folder] if patch.folder else ["", *tree.nested, *filled]:
        for strip, paths in paths_by_strip.items():
            placed = {name: tree_path(posixpath.join(folder, p)) for name, p in paths.items()}
            yield _Location(strip, {name: tree.resolve(path) for name, path in placed.items()})


def _strip_levels(diff: bytes) -> tuple[int, ...]:
    """The possible values of `git apply -p` for this diff."""
    if _NO_PREFIXES.search(diff):
        return (0,)
    return (1,) if _GIT_PREFIXES.search(diff) else (0, 1)


def _apply_diff(files: Mapping[str, File], diff: bytes, strip: int, reverse: bool) -> _Outcome:
    outcome = _apply_to_copy(files, diff, strip, reverse)
    if outcome.files is None and any(b"\r\n" in file.content for file in files.values()):
        retried = _apply_to_copy(files, _with_crlf_hunks(diff), strip, reverse)
        return outcome if retried.files is None else retried
    return outcome


def _with_crlf_hunks(diff: bytes) -> bytes:
    """The diff with CRLF in its hunks. An editor or git may have converted them to LF."""
    lines = []
    for line, following, in_hunk in diff_lines(diff.removesuffix(b"\n")):
        has_line_end = in_hunk and not following.startswith(b"\\")
        lines.append((line.removesuffix(b"\r") or b" ") + b"\r" if has_line_end else line)
    return b"\n".join(lines) + b"\n"


def _failure_status(failed: _Outcome, location: _Location) -> tuple[Status, str]:
    missing = "error: {}: No such file or directory".format
    if gone := [path for name, path in location.paths.items() if missing(name) in failed.output]:
        return "target-gone", f"the source has no {listing(gone, 4)}"
    errors = re.findall(r"^error: (?!while searching)(.*)$", failed.output, re.MULTILINE)
    return "conflict", errors[0] if errors else failed.output.strip()


def _git_apply(folder: Path, diff: bytes, *options: str) -> subprocess.CompletedProcess[bytes]:
    # Inside another repository, git would skip every path and still exit 0. The user's
    # apply.whitespace and core.autocrlf would change the result.
    environment = isolated_environment(GIT_DIR=os.devnull)
    command = ["git", "apply", "--whitespace=nowarn", *options]
    return attempt(command, cwd=folder, env=environment, stdin=diff)


def _named_paths(diff: bytes, strip: int) -> tuple[str, ...]:
    """Every path on either side of the diff. Raises `ValueError` if git cannot read it."""
    paths: set[str] = set()
    for direction in ((), ("--reverse",)):
        result = _git_apply(Path("/"), diff, f"-p{strip}", "--numstat", "-z", *direction)
        if result.returncode != 0:
            raise ValueError(result.stderr.decode(errors="replace").strip())
        rows = os.fsdecode(result.stdout).split("\0")[:-1]
        paths.update(row.split("\t", 2)[2] for row in rows)
    return tuple(sorted(paths))


def _apply_to_copy(files: Mapping[str, File], diff: bytes, strip: int, reverse: bool) -> _Outcome:
    """Runs on a temporary copy of only the files that the diff names."""
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-patch-") as scratch:
        root = Path(scratch)
        write_files(root, files)
        direction = ["--reverse"] if reverse else []
        result = _git_apply(root, diff, f"-p{strip}", "--verbose", *direction)
        output = result.stderr.decode(errors="replace")
        if result.returncode != 0:
            return _Outcome(None, output)
        written = list(root.rglob("*"))
        if any(path.is_symlink() for path in written):
            return _Outcome(None, "error: a patch cannot create a symbolic link")
        patched = {
            str(path.relative_to(root)): File(path.read_bytes(), is_executable(path.stat().st_mode))
            for path in written
            if path.is_file()
        }
        return _Outcome(patched, output)
