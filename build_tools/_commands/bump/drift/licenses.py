"""Changes to licence files, and to the licence that other files declare."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from build_tools._commands.bump.drift.edits import Hunk
from build_tools._commands.bump.drift.moves import Moves
from build_tools._plan.contents import is_license

_DECLARATION = re.compile(
    r"SPDX-License-Identifier:[^*]*|Licen[cs]e(?:-Expression)?: .*|License :: .*|^licen[cs]e\s*=.*"
    r"|\b(?!Licensed|The |This )(?:[A-Z][\w.-]* ){1,4}License\b"
    r"(?: Agreement)?(?:,? [Vv]ersion \d+(?:\.\d+)?)?"
)


@dataclass(frozen=True)
class LicenseChange:
    path: str
    change: str  # added, removed or changed
    removed: tuple[str, ...]
    added: tuple[str, ...]


def license_changes(
    hunks: Iterable[Hunk], moves: Moves, old_texts: Collection[str]
) -> Iterator[LicenseChange]:
    """A new source file counts only if no compiled file declared its licence before."""
    by_path: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for hunk in hunks:
        whole = is_license(hunk.path)
        for found, lines in zip(by_path[hunk.path], (hunk.removed, hunk.added), strict=True):
            found.extend(filter(None, lines) if whole else _declarations(lines))
    is_known = functools.cache(lambda line: any(line in text for text in old_texts))
    for path, (removed, added) in sorted(by_path.items()):
        is_new = not moves.old_path(path)
        change = "removed" if path not in moves.new else "added" if is_new else "changed"
        if change == "added" and not is_license(path):
            added = [line for line in added if not is_known(line)]
        if removed != added and (is_license(path) or set(removed) != set(added)):
            yield LicenseChange(path, change, tuple(removed), tuple(added))


def _declarations(lines: Iterable[str]) -> Iterator[str]:
    matches = (_DECLARATION.search(line[:300]) for line in lines if "icen" in line)
    return (match[0].strip() for match in matches if match)
