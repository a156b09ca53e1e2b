"""The lines that changed inside files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from build_tools._util.own_repository import OwnRepository

_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_FILES_PER_FOLDER = 256  # git searches a folder's entries one by one while importing


@dataclass(frozen=True)
class Hunk:
    path: str
    line: int  # of the first added line
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def changed_lines(
    files: Mapping[str, tuple[str | None, str | None]], blobs: OwnRepository
) -> list[Hunk]:
    """`files` has each path's old and new blob. Changes of white space alone are left out."""
    paths = list(files)
    names = [f"{index // _FILES_PER_FOLDER}/{index}" for index in range(len(paths))]
    sides = ({n: files[p][side] for n, p in zip(names, paths, strict=True)} for side in (0, 1))
    before, after = (blobs.commit({n: blob for n, blob in side.items() if blob}) for side in sides)
    diff = blobs.git("diff-tree", "-r", "-p", "-U0", "-w", "--no-renames", before, after)
    hunks: list[Hunk] = []
    path, inside = "", False
    for line in diff.split("\n"):
        if line.startswith("diff --git "):
            path, inside = paths[int(line.rpartition("/")[2])], False
        elif header := _HUNK.match(line):
            hunks.append(Hunk(path, int(header[1])))
            inside = True
        elif inside and line.startswith(("+", "-")):
            text = line[1:].strip().encode(errors="surrogateescape").decode(errors="replace")
            (hunks[-1].added if line[0] == "+" else hunks[-1].removed).append(text)
    return hunks
