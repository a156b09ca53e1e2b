"""Turns patches into commit messages, and a branch's commits back into patches."""

import email.policy
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from email.parser import BytesParser
from pathlib import Path

from build_tools._patches.apply import apply_patch
from build_tools._patches.changes import Changes, changed
from build_tools._patches.patchfile import Patch, parse_patch
from build_tools._patches.rewrite import diff_of, with_changes
from build_tools._sources.tree import Tree
from build_tools._util import InputError

_TRAILER = re.compile(rb"(?m)^Patch-File: *(.*)\n?")
_NUMBER = re.compile(r"\d+[-_]")


@dataclass(frozen=True)
class SavedPatch:
    patch: Patch
    original: Patch | None


def commit_message(patch: Patch) -> bytes:
    return b"%s\n\nPatch-File: %s\n" % (_description(patch), os.fsencode(patch.name))


def series_from(
    commits: Sequence[tuple[bytes, Changes]], old: Sequence[Patch], tree: Tree, folder: Path
) -> list[SavedPatch]:
    """A patch whose commit still makes the same change keeps its text."""
    unmatched, saved = list(old), []
    for message, changes in commits:
        description = _TRAILER.sub(b"", message).strip()
        original = _take_original(unmatched, message)
        if patch := _as_patch(description, changes, original, tree, folder):
            saved.append(SavedPatch(patch, original))
        tree = changed(tree, changes)
    return _in_name_order(saved)


def _description(patch: Patch) -> bytes:
    text = patch.message
    if re.match(rb"From [0-9a-f]{40} ", text):  # from git format-patch
        head, _, body = text.partition(b"\n\n")
        subject = BytesParser(policy=email.policy.default).parsebytes(head)["Subject"] or ""
        text = re.sub(r"^\[[^\]]*\]\s*", "", str(subject)).encode() + b"\n\n" + body
        text = re.split(rb"(?m)^---$", text)[0]
    return text.strip() or os.fsencode(_unnumbered(patch.path.stem))


def _take_original(unmatched: list[Patch], message: bytes) -> Patch | None:
    """Removes and returns the commit's patch, found by its Patch-File line or by its subject."""
    named = os.fsdecode(trailer[1].strip()) if (trailer := _TRAILER.search(message)) else ""
    subject = message.partition(b"\n")[0].strip()
    matches = [
        *(patch for patch in unmatched if patch.name == named),
        *(patch for patch in unmatched if _unnumbered(patch.name) == _unnumbered(named)),
        *(patch for patch in unmatched if _description(patch).partition(b"\n")[0] == subject),
    ]
    if matches:
        unmatched.remove(matches[0])
    return matches[0] if matches else None


def _as_patch(
    description: bytes, changes: Changes, original: Patch | None, tree: Tree, folder: Path
) -> Patch | None:
    subject = description.partition(b"\n")[0].decode(errors="replace")
    if original and description.split() == _description(original).split():
        patch = original
    elif original or changes:
        words = re.findall(r"[a-z0-9]+", subject.lower().replace("'", ""))
        slug = "-".join(words)[:52].strip("-") or "change"
        path = original.path if original else folder / f"{slug}.patch"
        diff = original.diff if original else diff_of(tree, changes)
        patch = parse_patch(path, description + b"\n\n" + diff)
    else:
        return None
    with suppress(InputError):  # raised if the commit message contains lines of a diff
        if apply_patch(tree, patch)[2] == changes:
            return patch
    if not changes:
        return None
    patch = with_changes(patch, tree, changes)
    status, detail, made = apply_patch(tree, patch)
    if made != changes:
        raise InputError(
            f"the commit {subject!r} would not apply as a patch: {status}: {detail}. "
            "Correct the Apply- lines in its message."
        )
    return patch


def _in_name_order(saved: Sequence[SavedPatch]) -> list[SavedPatch]:
    """Numbers the new patches. Old ones are renumbered only if the order would be wrong."""
    names, number = [], 0
    for item in saved:
        own = _NUMBER.match(item.patch.name) if item.original else None
        number = int(own[0][:-1]) if own else number + 1
        names.append(item.patch.name if item.original else f"{number:04d}-{item.patch.name}")
    if names != sorted(set(names)):
        names = [f"{n:04d}-{_unnumbered(name)}" for n, name in enumerate(names, start=1)]
    return [
        replace(item, patch=replace(item.patch, path=item.patch.path.with_name(name)))
        for item, name in zip(saved, names, strict=True)
    ]


def _unnumbered(name: str) -> str:
    return name[number.end() :] if (number := _NUMBER.match(name)) else name
