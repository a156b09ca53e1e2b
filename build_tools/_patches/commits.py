"""Turns a series into commit messages, and a branch's commits back into a series."""

import email.policy
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from email.parser import BytesParser
from pathlib import Path

from build_tools._patches.apply import apply_patch
from build_tools._patches.changes import Changes, changed
from build_tools._patches.patchfile import Patch, parse_patch
from build_tools._patches.rewrite import diff_of, with_changes
from build_tools._sources.tree import Tree
from build_tools._util.errors import InputError

_TRAILER = re.compile(rb"(?m)^Patch-File: *(.*)\n?")
_NUMBER = re.compile(r"\d+[-_]")


@dataclass(frozen=True)
class SavedPatch:
    patch: Patch
    was: Patch | None


def commit_message(patch: Patch) -> bytes:
    return b"%s\n\nPatch-File: %s\n" % (_description(patch), os.fsencode(patch.name))


def series_from(
    commits: Sequence[tuple[bytes, Changes]], old: Sequence[Patch], tree: Tree, folder: Path
) -> list[SavedPatch]:
    """A patch whose commit still makes the same change keeps its text."""
    unclaimed, saved = list(old), []
    for message, changes in commits:
        description = _TRAILER.sub(b"", message).strip()
        was = _claim(unclaimed, message)
        if patch := _as_patch(description, changes, was, tree, folder):
            saved.append(SavedPatch(patch, was))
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


def _claim(unclaimed: list[Patch], message: bytes) -> Patch | None:
    """By the trailer, or by the subject for a commit that an earlier save named."""
    named = os.fsdecode(trailer[1].strip()) if (trailer := _TRAILER.search(message)) else ""
    subject = message.partition(b"\n")[0].strip()
    matches = [
        *(patch for patch in unclaimed if patch.name == named),
        *(patch for patch in unclaimed if _unnumbered(patch.name) == _unnumbered(named)),
        *(patch for patch in unclaimed if _description(patch).partition(b"\n")[0] == subject),
    ]
    if matches:
        unclaimed.remove(matches[0])
    return matches[0] if matches else None


def _as_patch(
    description: bytes, changes: Changes, was: Patch | None, tree: Tree, folder: Path
) -> Patch | None:
    subject = description.partition(b"\n")[0].decode(errors="replace")
    if was and description.split() == _description(was).split():
        patch = was
    elif was or changes:
        slug = (
            "-".join(re.findall(r"[a-z0-9]+", subject.lower().replace("'", "")))[:52].strip("-")
            or "change"
        )
        path = was.path if was else folder / f"{slug}.patch"
        patch = parse_patch(
            path, description + b"\n\n" + (was.diff if was else diff_of(tree, changes))
        )
    else:
        return None
    try:
        if apply_patch(tree, patch)[2] == changes:
            return patch
    except InputError:  # its message holds lines of a diff
        pass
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
    """Old patches keep their names, unless the order then could not be told from the names."""
    names, number = [], 0
    for item in saved:
        own = _NUMBER.match(item.patch.name) if item.was else None
        number = int(own[0][:-1]) if own else number + 1
        names.append(item.patch.name if item.was else f"{number:04d}-{item.patch.name}")
    if names != sorted(set(names)):
        names = [f"{n:04d}-{_unnumbered(name)}" for n, name in enumerate(names, start=1)]
    return [
        replace(item, patch=replace(item.patch, path=item.patch.path.with_name(name)))
        for item, name in zip(saved, names, strict=True)
    ]


def _unnumbered(name: str) -> str:
    return name[number.end() :] if (number := _NUMBER.match(name)) else name
