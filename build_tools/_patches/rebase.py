"""Rebases a series of patches from one pin onto another, with a three-way merge of each file."""

import posixpath
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from build_tools._patches.apply import apply_patch, diff_applies
from build_tools._patches.changes import Changes, changed, content_of, file_in
from build_tools._patches.patchfile import Patch, Series, parse_patch
from build_tools._patches.proof import Edit, Text, edits
from build_tools._patches.rewrite import with_changes, with_paths
from build_tools._sources.tree import Tree
from build_tools._util import listing, log
from build_tools._util.files import File
from build_tools._util.git import isolated_environment
from build_tools._util.process import attempt

Status = Literal["applied", "rebased", "upstreamed", "target-gone", "not-needed", "conflict"]
_UPSTREAM_SIDE, _PATCH_SIDE = "new pin", "patch"
_SAME_LINES = "has changed at the same lines"
_MAX_CONFLICTS = 127  # git exits with the number of conflicts; a higher status is a failure


class ForkChanges(Protocol):
    def place(self, path: str) -> str | None:
        """Where a file belongs at the new pin; None if it is gone."""

    def new_folder(self, folder: str) -> str | None: ...

    def changed_files(self, like: Collection[str]) -> Iterable[tuple[str, bytes, bytes]]:
        """Each new or changed file of that kind in the whole fork, with both its contents."""


@dataclass(frozen=True)
class RebasedPatch:
    original: Patch = field(repr=False)
    patch: Patch = field(repr=False)
    status: Status
    detail: str
    changes: Changes = field(default_factory=dict, repr=False)  # may have conflict markers
    is_obsolete: bool = False  # only if the new pin shows that
    is_new: bool = False  # the bump itself adds it
    old_status: str = "applied"
    source: str = ""  # the further source that it is for

    @property
    def name(self) -> str:
        return posixpath.join(self.source, self.original.name)

    @property
    def action(self) -> Literal["kept", "rewritten", "retired", "added"]:
        if self.is_obsolete or self.is_new:
            return "added" if self.is_new else "retired"
        unchanged = self.patch.sha256 == self.original.sha256 or self.status == "conflict"
        return "kept" if unchanged else "rewritten"

    @property
    def needs_review(self) -> bool:
        return self.status == "conflict" or self.action != "kept" or self.status != self.old_status

    def as_json(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in ("name", "status", "detail", "action")}


@dataclass(frozen=True)
class RebasedSeries:
    patches: tuple[RebasedPatch, ...]
    old: Tree  # both are patched, as far as the patches apply
    new: Tree

    @property
    def kept(self) -> tuple[Patch, ...]:
        return tuple(result.patch for result in self.patches if result.action != "retired")


def rebase_series(
    series: Series, old: Tree, new: Tree, places: ForkChanges, resolved: Mapping[str, bytes]
) -> RebasedSeries:
    """`resolved` maps a conflicting patch's hash to its new text, or to b"" if none is left."""
    results = []
    for patch in series:
        old_status, _, old_changes = apply_patch(old, patch)
        result = _rebase(patch, old_changes, old, new, places)
        if result.status == "conflict" and patch.sha256 in resolved:
            result = _as_resolved(result, resolved[patch.sha256], new)
        log.debug("at the new pin, %s is %s (%s)", patch.name, result.status, result.detail)
        results.append(replace(result, old_status=old_status.replace("no-effect", "applied")))
        old = changed(old, old_changes)
        if result.changes and result.status != "conflict":
            new = changed(new, result.changes)
    return RebasedSeries(tuple(results), old, new)


def _rebase(
    original: Patch, old_changes: Changes, old: Tree, new: Tree, places: ForkChanges
) -> RebasedPatch:
    folder = original.folder and (places.new_folder(original.folder) or original.folder)
    patch = with_paths(original, folder, lambda path: places.place(path) or path)
    status, detail, direct = apply_patch(new, patch)

    def result(status: Status, detail: str, changes: Changes | None = None) -> RebasedPatch:
        if not changes:
            return RebasedPatch(original, patch, status, detail)
        keeps_diff = changes == direct or status == "conflict"
        rebased = patch if keeps_diff else with_changes(patch, new, changes)
        if status == "applied" and rebased.sha256 != original.sha256:
            status = "rebased"
        return RebasedPatch(original, rebased, status, detail, changes)

    if status == "not-needed" or not old_changes:  # without old changes there is no merge base
        if status == "upstreamed":
            detail = "the new pin seems to have this change. With no proof, the patch is kept."
        if status == "not-needed" and old_changes:
            detail = f"it is no longer needed, so {detail}"
        status = "conflict" if status == "target-gone" else status
        return result("applied" if status == "no-effect" else status, detail, direct)
    paths = {path: places.place(path) or path for path in old_changes}
    changes: dict[str, File | None] = {}
    conflicts, dropped = dict[str, str](), list[Edit]()
    for path, to in paths.items():
        base, upstream, patched = file_in(old, path), file_in(new, to), old_changes[path]
        file, conflict, skipped = _merge_with_proof(base, upstream, patched)
        changes |= {to: file} if file != upstream else {}
        conflicts |= {to: conflict} if conflict else {}
        dropped += skipped
    elsewhere = _files_that_gained(dropped, places, paths.values())
    if elsewhere and not conflicts.keys() & new.file_set:
        reason = f"the code that it changes is now in {listing(elsewhere, 4)}"
        return result("conflict", reason, changes)
    if not conflicts and changes:
        moves = [f"{path} is now {to}" for path, to in paths.items() if path != to]
        summary = listing(moves, 4) or f"changes {listing(list(changes), 4)}"
        return result("applied", summary, changes)
    if not conflicts:
        return replace(result("upstreamed", "the new pin has this change"), is_obsolete=True)
    if not changes and conflicts.keys().isdisjoint(new.file_set):
        reason = (
            f"the new pin has no {listing(list(conflicts), 4)}, and no other file has that code"
        )
        return replace(result("target-gone", reason), is_obsolete=True)
    # The code may have moved within its file. Accept that, unless the diff matches two places.
    has_moved = direct and all(why == _SAME_LINES for why in conflicts.values())
    is_unique = has_moved and not diff_applies(changed(old, old_changes), original)
    if is_unique and _is_in_place(old, old_changes, paths, direct):
        return result("applied", detail, direct)
    return result("conflict", listing([f"{p} {why}" for p, why in conflicts.items()], 4), changes)


def _merge_with_proof(
    base: File | None, upstream: File | None, patched: File | None
) -> tuple[File | None, str | None, list[Edit]]:
    """Like `_merge`, and also returns the edits that were not made. Upstream must have each."""
    file, conflict = _merge(base, upstream, patched)
    if content_of(upstream) == content_of(base):
        return file, conflict, []
    wanted, theirs = edits(content_of(base), content_of(patched)), Text(content_of(upstream))
    if upstream is None:
        return file, conflict, wanted
    if conflict:
        # git reports a conflict if upstream has the change, and also changed the next line.
        is_upstream = wanted and patched and all(edit.is_in(theirs) for edit in wanted)
        return (upstream, None, wanted) if is_upstream else (file, conflict, [])
    merged, before = Text(content_of(file)), Text(content_of(base))
    made = [edit for edit in wanted if edit.was_made(theirs, merged)]
    skipped = [edit for edit in wanted if edit not in made]
    if any(edit.is_misplaced(merged) for edit in made):
        return upstream, "would get the change in another function", []
    if any(e.is_repeated(before, theirs) for e in made) or not all(
        e.is_in(merged) for e in skipped
    ):
        return file, "has code like the patch's change, but not at the same place", []
    return file, None, skipped


def _is_in_place(old: Tree, old_changes: Changes, paths: Mapping[str, str], made: Changes) -> bool:
    for path, to in paths.items():
        wanted = edits(content_of(file_in(old, path)), content_of(old_changes[path]))
        result = Text(content_of(made.get(to)))
        if any(edit.is_misplaced(result) for edit in wanted):
            return False
    return True


def _files_that_gained(lost: list[Edit], places: ForkChanges, own: Collection[str]) -> list[str]:
    found = []
    for path, old, new in places.changed_files(own) if lost else ():
        before, after = Text(old), Text(new)
        if path not in own and any(edit.has_moved(before, after) for edit in lost):
            found.append(path)
    return found


def _as_resolved(conflict: RebasedPatch, text: bytes, new: Tree) -> RebasedPatch:
    original = conflict.original
    if not text:
        return RebasedPatch(original, original, "upstreamed", "resolved to no change", {}, True)
    patch = parse_patch(original.path, text)
    changes = apply_patch(new, patch)[2]
    return RebasedPatch(original, patch, "rebased", "resolved", changes) if changes else conflict


def _merge(
    base: File | None, upstream: File | None, patched: File | None
) -> tuple[File | None, str | None]:
    """Returns the file, with any conflict markers, and the reason for a conflict. None is no file.

    The file keeps upstream's mode, unless the patch set the mode.
    """
    content, conflict = _merge_content(content_of(base), content_of(upstream), content_of(patched))
    sets_mode = patched and (base is None or base.executable != patched.executable)
    mode_from = patched if sets_mode or upstream is None else upstream
    is_executable = bool(mode_from and mode_from.executable)
    return None if content is None else File(content, is_executable), conflict


def _merge_content(
    base: bytes | None, upstream: bytes | None, patched: bytes | None
) -> tuple[bytes | None, str | None]:
    if base is not None and upstream is not None and _is_crlf(base) != _is_crlf(upstream):
        base, patched = _match_eol(upstream, base), patched and _match_eol(upstream, patched)
    if upstream in (base, patched):
        return patched, None
    if upstream is None:
        return None, "is gone"
    if patched is None:
        return upstream, "has changed, and the patch deletes it"
    sides = {_UPSTREAM_SIDE: upstream, "old pin": base or b"", _PATCH_SIDE: patched}
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-merge-") as scratch:
        for name, content in sides.items():
            Path(scratch, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", "--diff3", *sides]
        result = attempt(command, cwd=Path(scratch), env=isolated_environment())
    if result.returncode == 0:
        return result.stdout, None
    if 0 < result.returncode <= _MAX_CONFLICTS:
        return result.stdout, _SAME_LINES
    return upstream, "is binary and has changed"


def has_markers(file: File | None) -> bool:
    marks = (f"<<<<<<< {_UPSTREAM_SIDE}", f">>>>>>> {_PATCH_SIDE}")
    return file is not None and any(mark.encode() in file.content for mark in marks)


def _is_crlf(content: bytes) -> bool:
    return b"\0" not in content and content.count(b"\r\n") * 2 > content.count(b"\n")


def _match_eol(model: bytes, content: bytes) -> bytes:
    plain = content.replace(b"\r\n", b"\n")
    return plain.replace(b"\n", b"\r\n") if _is_crlf(model) else plain
