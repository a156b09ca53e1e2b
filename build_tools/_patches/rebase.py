"""Carries a series from one pin to another."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from build_tools._patches.apply import apply_patch, fits
from build_tools._patches.changes import Changes, changed, content_of, file_in
from build_tools._patches.merge import merge
from build_tools._patches.patchfile import Patch, parse_patch
from build_tools._patches.rewrite import with_changes, with_paths
from build_tools._sources.tree import Tree
from build_tools._util.files import File
from build_tools._util.text import listing

Status = Literal["applied", "rebased", "upstreamed", "target-gone", "not-needed", "conflict"]


class Places(Protocol):
    def place(self, path: str) -> str | None:
        """Where a file belongs at the new pin; None if it is gone."""

    def folder_fate(self, folder: str) -> str | None: ...


@dataclass(frozen=True)
class RebasedPatch:
    original: Patch = field(repr=False)
    patch: Patch = field(repr=False)
    status: Status
    detail: str
    changes: Changes = field(default_factory=dict, repr=False)  # a conflict's have markers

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


def rebase_series(
    series: Iterable[Patch], old: Tree, new: Tree, places: Places, mended: Mapping[str, bytes]
) -> RebasedSeries:
    """`mended` has, by the old patch's hash, what a person made of it; empty if nothing is left."""
    results = []
    for patch in series:
        _, _, made = apply_patch(old, patch)
        result = _rebase(patch, made, old, new, places)
        if result.status == "conflict" and patch.sha256 in mended:
            result = _as_mended(result, mended[patch.sha256], new)
        results.append(result)
        old = changed(old, made)
        if result.changes and result.status != "conflict":
            new = changed(new, result.changes)
    return RebasedSeries(tuple(results), old, new)


def _rebase(original: Patch, made: Changes, old: Tree, new: Tree, places: Places) -> RebasedPatch:
    folder = original.folder and (places.folder_fate(original.folder) or original.folder)
    patch = with_paths(original, folder, lambda path: places.place(path) or path)
    status, detail, direct = apply_patch(new, patch)

    def result(status: Status, detail: str, changes: Changes | None = None) -> RebasedPatch:
        if not changes:
            return RebasedPatch(original, patch, status, detail)
        carried = (
            patch
            if changes == direct or status == "conflict"
            else with_changes(patch, new, changes)
        )
        if status == "applied" and carried.sha256 != original.sha256:
            status = "rebased"
        return RebasedPatch(original, carried, status, detail, changes)

    if status == "not-needed" or not made:  # with no old state there is nothing to merge from
        return result("applied" if status == "no-effect" else status, detail, direct)
    paths = {path: places.place(path) or path for path in made}
    merged = {
        to: _merged(file_in(old, path), file_in(new, to), made[path]) for path, to in paths.items()
    }
    changes = {path: file for path, (file, _) in merged.items() if file != file_in(new, path)}
    clashes = {path: clash for path, (_, clash) in merged.items() if clash}
    if not clashes and changes:
        moves = [f"{path} is now {to}" for path, to in paths.items() if path != to]
        return result(
            "applied", listing(moves, 4) or f"changes {listing(list(changes), 4)}", changes
        )
    if not clashes or (status == "upstreamed" and all(p in new.file_set for p in clashes)):
        return result("upstreamed", "the new pin has this change")
    if not changes and not any(path in new.file_set for path in clashes):
        return result("target-gone", f"the new pin has no {listing(list(clashes), 4)}")
    # The passage may have moved within its file, unless the diff fits a look-alike as well.
    if direct and not fits(changed(old, made), original):
        return result("applied", detail, direct)
    return result("conflict", listing([f"{p} {why}" for p, why in clashes.items()], 4), changes)


def _merged(
    base: File | None, upstream: File | None, patched: File | None
) -> tuple[File | None, str | None]:
    """The file, and how the two sides clash. Its mode is upstream's, unless the patch set it."""
    merged = merge(content_of(base), content_of(upstream), content_of(patched))
    if merged.content is None:
        return None, merged.clash
    sets_mode = patched and (base is None or base.executable != patched.executable)
    mode_from = patched if sets_mode or upstream is None else upstream
    return File(merged.content, bool(mode_from and mode_from.executable)), merged.clash


def _as_mended(conflict: RebasedPatch, text: bytes, new: Tree) -> RebasedPatch:
    original = conflict.original
    if not text:
        return RebasedPatch(original, original, "upstreamed", "mending left nothing of it")
    patch = parse_patch(original.path, text)
    changes = apply_patch(new, patch)[2]
    return RebasedPatch(original, patch, "rebased", "mended", changes) if changes else conflict
