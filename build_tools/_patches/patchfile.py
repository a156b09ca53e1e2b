"""Patch files and the `Apply-…` lines that they may carry above their diff."""

import hashlib
import itertools
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from build_tools._patches.unapplied import report_unapplied
from build_tools._recipe.values import tree_path
from build_tools._sources.tree import Tree
from build_tools._util.errors import InputError
from build_tools._util.reporter import Reporter
from build_tools._util.text import read_user_file, suggest

SUFFIXES = (".patch", ".diff")
_LIMIT_MIB = 16
_DIFF_START = re.compile(rb"^(diff -|--- .*\n\+\+\+ )", re.MULTILINE)
HUNK = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_NOT_IN_THE_DIFF = re.compile(rb"Binary files .+ differ")
_ENDINGS = (b"--", b"---")  # before a mail's signature
_HEADER = re.compile(r"^(apply-[a-z]+)[ \t]*:(.*)$", re.MULTILINE | re.IGNORECASE)
_CONDITION = re.compile(r"(?P<path>.+?) +(?:exists|contains +(?P<text>.+))")
_HEADERS = ("Apply-In", "Apply-If", "Apply-Unless")


@dataclass(frozen=True)
class Condition:
    path: str
    text: str | None  # None asks only whether the file exists
    wanted: bool

    def objection(self, tree: Tree) -> str | None:
        """Why the patch stands down on `tree`, if it does."""
        place = tree.resolve(self.path)
        exists = place in tree.file_set or place in tree.folders
        if self.text is not None and place in tree.folders:
            raise ValueError(f"{self.path} is a folder, and `contains` needs a file")
        if not exists or self.text is None:
            holds, fact = exists, "exists" if exists else "does not exist"
        else:
            holds = self.text.encode() in tree.read(self.path)
            fact = f"{'already contains' if holds else 'does not contain'} {self.text}"
        return None if holds == self.wanted else f"{self.path} {fact}"


@dataclass(frozen=True)
class Patch:
    path: Path
    diff: bytes
    sha256: str
    folder: str | None
    conditions: tuple[Condition, ...]
    message: bytes = b""  # all above the diff
    text: bytes = b""  # the whole file, less any conversion of its line ends

    @property
    def name(self) -> str:
        return self.path.name


def series_paths(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [p for p in paths if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]


def read_series(folder: Path, reporter: Reporter) -> tuple[Patch, ...]:
    paths = series_paths(folder)
    report_unapplied(folder, paths, reporter)
    return tuple(map(read_patch, paths))


def read_patch(path: Path) -> Patch:
    return parse_patch(path, read_user_file(path, _LIMIT_MIB))


def parse_patch(path: Path, data: bytes) -> Patch:
    if len(data) > _LIMIT_MIB << 20:
        raise InputError(f"{path} would be larger than the limit of {_LIMIT_MIB} MiB")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    start = _DIFF_START.search(data)
    if not start:
        raise InputError(
            f"{path} holds no diff. Make it with `git diff`, `git format-patch` or `diff -u`."
        )
    diff = data[start.start() :]
    # git writes its own lines with LF, so a CR there means that the whole file was converted.
    if diff.partition(b"\n")[0].endswith(b"\r"):
        diff = diff.replace(b"\r\n", b"\n")
    try:
        _require_whole(diff, first_line=data.count(b"\n", 0, start.start()) + 1)
        folder, conditions = _read_headers(data[: start.start()].decode(errors="replace"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    # Line ends stay out of the hash, so that a checkout with autocrlf matches the lock.
    digest = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
    message = data[: start.start()].replace(b"\r\n", b"\n")
    whole = diff.removesuffix(b"\n") + b"\n"
    return Patch(path, whole, digest, folder, conditions, message, message + diff)


def _require_whole(diff: bytes, first_line: int) -> None:
    """`git apply` takes what it cannot read for a comment, and applies the rest."""
    old = new = 0
    is_after_hunk = False
    lines = diff.split(b"\n")
    for number, (line, following) in enumerate(itertools.pairwise([*lines, b""]), first_line):
        if line.startswith(b"\\"):
            continue
        if old > 0 or new > 0:
            old -= not line.startswith(b"+")
            new -= not line.startswith(b"-")
        elif hunk := HUNK.match(line):
            old, new, is_after_hunk = int(hunk[1] or 1), int(hunk[2] or 1), True
        elif _NOT_IN_THE_DIFF.fullmatch(line):
            raise ValueError(
                f"line {number} names a change that the diff does not hold. Remake it with "
                "`git diff --binary`, or delete that line."
            )
        elif is_after_hunk and not line.startswith(b" "):
            is_header = line.startswith(b"--- ") and following.startswith(b"+++ ")
            if line.startswith((b"+", b"-")) and not is_header and line.rstrip() not in _ENDINGS:
                raise ValueError(
                    f"line {number} lies beyond its hunk, so it would not be applied. "
                    "Correct the line counts in the `@@` line above it."
                )
            is_after_hunk = False


def _read_headers(message: str) -> tuple[str | None, tuple[Condition, ...]]:
    headers = [(name.title(), value.strip()) for name, value in _HEADER.findall(message)]
    for name, _ in headers:
        if name not in _HEADERS:
            raise ValueError(f"{name} is not a patch header. {suggest(name, _HEADERS)}")
    folders = [tree_path(value) for name, value in headers if name == "Apply-In"]
    if len(folders) > 1:
        raise ValueError("Apply-In is given more than once")
    folder = folders[0] if folders else None
    conditions = (_condition(name, value, folder) for name, value in headers if name != "Apply-In")
    return folder, tuple(conditions)


def _condition(header: str, value: str, folder: str | None) -> Condition:
    match = _CONDITION.fullmatch(value)
    if not match:
        raise ValueError(f"{header}: {value!r} must be `PATH exists` or `PATH contains TEXT`")
    path = tree_path(posixpath.join(folder or "", match["path"]))
    return Condition(path, match["text"], wanted=header == "Apply-If")
