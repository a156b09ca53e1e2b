"""Rebases a series of patches from one pin onto another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from build_tools._patches.apply import apply_patch, diff_applies
from build_tools._patches.changes import Changes, changed, file_in
from build_tools._patches.merge import merge
from build_tools._patches.patchfile import Patch, parse_patch
from build_tools._patches.rewrite import with_changes, with_paths
from build_tools._sources.tree import Tree
from build_tools._util.log import log
from build_tools._util.text import listing

Status = Literal["applied", "rebased", "upstreamed", "target-gone", "not-needed", "conflict"]


class PathMoves(Protocol):
    def place(self, path: str) -> str | None:
        """Where a file belongs at the new pin; None if it is gone."""

    def folder_fate(self, folder: str) -> str | None: ...


@dataclass(frozen=True)
class RebasedPatch:
    original: Patch = field(repr=False)
    patch: Patch = field(repr=False)
    status: Status
    detail: str
    changes: Changes = field(default_factory=dict, repr=False)  # may have conflict markers

    @property
    def name(self) -> str:
        return self.original.name

    @property
    def action(self) -> Literal["kept", "rewritten", "retired"]:
        if self.status in ("upstreamed", "target-gone"):
            return "retired"
        unchanged = self.patch.sha256 == self.original.sha256 or self.status == "conflict"
        return "kept" if unchanged else "rewritten"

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
    series: Iterable[Patch], old: Tree, new: Tree, places: PathMoves, resolved: Mapping[str, bytes]
) -> RebasedSeries:
    """`resolved` maps a conflicting patch's hash to its new text, or to b"" if none is left."""
    results = []
    for patch in series:
        _, _, old_changes = apply_patch(old, patch)
        result = _rebase(patch, old_changes, old, new, places)
        if result.status == "conflict" and patch.sha256 in resolved:
            result = _as_resolved(result, resolved[patch.sha256], new)
        log.debug("at the new pin, %s is %s (%s)", patch.name, result.status, result.detail)
        results.append(result)
        old = changed(old, old_changes)
        if result.changes and result.status != "conflict":
            new = changed(new, result.changes)
    return RebasedSeries(tuple(results), old, new)


def _rebase(
    original: Patch, old_changes: Changes, old: Tree, new: Tree, places: PathMoves
) -> RebasedPatch:
    folder = original.folder and (places.folder_fate(original.folder) or original.folder)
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
        return result("applied" if status == "no-effect" else status, detail, direct)
    paths = {path: places.place(path) or path for path in old_changes}
    merged = {
        to: merge(file_in(old, path), file_in(new, to), old_changes[path])
        for path, to in paths.items()
    }
    changes = {path: file for path, (file, _) in merged.items() if file != file_in(new, path)}
    conflicts = {path: reason for path, (_, reason) in merged.items() if reason}
    if not conflicts and changes:
        moves = [f"{path} is now {to}" for path, to in paths.items() if path != to]
        summary = listing(moves, 4) or f"changes {listing(list(changes), 4)}"
        return result("applied", summary, changes)
    if not conflicts or (status == "upstreamed" and all(p in new.file_set for p in conflicts)):
        return result("upstreamed", "the new pin has this change")
    if not changes and not any(path in new.file_set for path in conflicts):
        return result("target-gone", f"the new pin has no {listing(list(conflicts), 4)}")
    # The code may have moved within its file. Accept that, unless the diff matches two places.
    if direct and not diff_applies(changed(old, old_changes), original):
        return result("applied", detail, direct)
    return result("conflict", listing([f"{p} {why}" for p, why in conflicts.items()], 4), changes)


def _as_resolved(conflict: RebasedPatch, text: bytes, new: Tree) -> RebasedPatch:
    original = conflict.original
    if not text:
        return RebasedPatch(original, original, "upstreamed", "resolved to no change")
    patch = parse_patch(original.path, text)
    changes = apply_patch(new, patch)[2]
    return RebasedPatch(original, patch, "rebased", "resolved", changes) if changes else conflict
