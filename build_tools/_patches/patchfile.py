"""Patch files and the `Apply-…` lines that they may have above their diff."""

import hashlib
import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from build_tools._patches.unapplied import report_unapplied
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource, sources_of
from build_tools._recipe.values import tree_path
from build_tools._sources.tree import Tree
from build_tools._util import InputError, Reporter, suggest
from build_tools._util.text import read_user_file

SUFFIXES = (".patch", ".diff")
_LIMIT_MIB = 16
_DIFF_START = re.compile(rb"^(diff -|--- .*\n\+\+\+ )", re.MULTILINE)
_HUNK = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_OMITTED_BINARY = re.compile(rb"Binary files .+ differ")
_SIGNATURE_MARKS = (b"--", b"---")  # before a mail's signature
_HEADER = re.compile(r"^(apply-[a-z]+)[ \t]*:(.*)$", re.MULTILINE | re.IGNORECASE)
_CONDITION = re.compile(r"(?P<path>.+?) +(?:exists|contains +(?P<text>.+))")
_HEADERS = ("Apply-In", "Apply-If", "Apply-Unless")


@dataclass(frozen=True)
class Condition:
    path: str
    text: str | None  # None asks only whether the file exists
    wanted: bool

    def objection(self, tree: Tree) -> str | None:
        """Why the patch must be skipped on `tree`, or None if this condition allows it."""
        place = tree.resolve(self.path)
        exists = place in tree.file_set or place in tree.folders
        if self.text is not None and place in tree.folders:
            raise ValueError(f"{self.path} is a folder, and `contains` needs a file")
        if not exists or self.text is None:
            is_true, fact = exists, "exists" if exists else "does not exist"
        else:
            is_true = self.text.encode() in tree.read(self.path)
            fact = f"{'already contains' if is_true else 'does not contain'} {self.text}"
        return None if is_true == self.wanted else f"{self.path} {fact}"


@dataclass(frozen=True)
class Patch:
    path: Path
    diff: bytes
    sha256: str
    folder: str | None
    conditions: tuple[Condition, ...]
    message: bytes = b""  # the text above the diff
    text: bytes = b""  # the whole file, with any conversion to CRLF undone

    @property
    def name(self) -> str:
        return self.path.name

    def name_in(self, recipe: Recipe) -> str:
        """A further source's patch is `SOURCE/NAME`."""
        return self.path.relative_to(recipe.patch_folder).as_posix()


Series = tuple[Patch, ...]


def series_paths(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [p for p in paths if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]


def read_series(recipe: Recipe, reporter: Reporter) -> Series:
    """The patches of all its sources."""
    paths = [path for source in sources_of(recipe) for path in series_paths(source.patch_folder)]
    report_unapplied(recipe, paths, reporter)
    return tuple(map(read_patch, paths))


def patches_of(source: RecipeSource, series: Iterable[Patch]) -> Series:
    return tuple(patch for patch in series if patch.path.parent == source.patch_folder)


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
            f"{path} contains no diff. Make it with `git diff`, `git format-patch` or `diff -u`."
        )
    diff = data[start.start() :]
    # git writes its own lines with LF, so a CR there means that the whole file was converted.
    if diff.partition(b"\n")[0].endswith(b"\r"):
        diff = diff.replace(b"\r\n", b"\n")
    try:
        _require_no_skipped_lines(diff, first_line=data.count(b"\n", 0, start.start()) + 1)
        folder, conditions = _read_headers(data[: start.start()].decode(errors="replace"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    # The hash ignores line ends, so that a checkout with autocrlf matches the lock.
    digest = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
    message = data[: start.start()].replace(b"\r\n", b"\n")
    whole = diff.removesuffix(b"\n") + b"\n"
    return Patch(path, whole, digest, folder, conditions, message, message + diff)


def diff_lines(diff: bytes) -> Iterator[tuple[bytes, bytes, bool]]:
    """Yields each line, the line after it, and whether its hunk's `@@` line counts it."""
    old = new = 0
    for line, following in itertools.pairwise([*diff.split(b"\n"), b""]):
        if in_hunk := (old > 0 or new > 0) and not line.startswith(b"\\"):
            old -= not line.startswith(b"+")
            new -= not line.startswith(b"-")
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
        yield line, following, in_hunk


def _require_no_skipped_lines(diff: bytes, first_line: int) -> None:
    """`git apply` silently skips lines that it cannot parse, and applies the rest."""
    is_after_hunk = False
    for number, (line, following, in_hunk) in enumerate(diff_lines(diff), first_line):
        if in_hunk or _HUNK.match(line):
            is_after_hunk = True
        elif _OMITTED_BINARY.fullmatch(line):
            raise ValueError(
                f"line {number} names a binary change that the diff does not contain. Make the "
                "patch again with `git diff --binary`, or delete that line."
            )
        elif is_after_hunk and not line.startswith((b" ", b"\\")):
            is_header = line.startswith(b"--- ") and following.startswith(b"+++ ")
            if line[:1] in (b"+", b"-") and not is_header and line.rstrip() not in _SIGNATURE_MARKS:
                raise ValueError(
                    f"line {number} is past the end of its hunk, so it would not be applied. "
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
