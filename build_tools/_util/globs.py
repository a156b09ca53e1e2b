"""Globs over the relative paths of a source tree: `*`, `?`, `[abc]` and `**`."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from build_tools._util.text import nearest

_WILD = re.compile(r"[*?[]")
_TOKEN = re.compile(r"\*+|\?|\[!?[\w.-]+\]|.", re.DOTALL)
_GROUP_NUMBERS = itertools.count()


def _segment_regex(segment: str) -> str:
    pieces = [""]
    for token in _TOKEN.findall(segment):
        if token.startswith("*"):
            pieces.append("")
        else:
            pieces[-1] += _token_regex(token)
    return _joined(pieces, "[^/]*")


def _joined(pieces: list[str], gap: str) -> str:
    """The pieces with `gap` between them, in a form that cannot take exponential time.

    The earliest place for a middle piece is always the best, so no other is tried. A lookahead
    with a back-reference is an atomic group, which `re` lacks before Python 3.11.
    """
    first, *rest = pieces
    if not rest:
        return first
    names = (f"g{number}" for number in _GROUP_NUMBERS)
    middle = (
        f"(?=(?P<{name}>{gap}?{piece}))(?P={name})"
        for piece, name in zip(rest[:-1], names, strict=False)
    )
    return first + "".join(middle) + gap + rest[-1]


def _token_regex(token: str) -> str:
    if token == "?":
        return "[^/]"
    if len(token) == 1:
        return re.escape(token)
    members = token[1:-1].removeprefix("!")
    expanded = re.sub(
        r"(\w)-(\w)", lambda span: "".join(map(chr, range(ord(span[1]), ord(span[2]) + 1))), members
    )
    if not expanded:
        return re.escape(token)
    return f"[{'^/' if token[1] == '!' else ''}{re.escape(expanded)}]"


@functools.cache
def _compile(pattern: str, with_contents: bool) -> re.Pattern[str]:
    *folders, last = re.sub(r"(?<![^/])(\*\*/)+", "**/", pattern).split("/")
    pieces = [""]
    for folder in folders:
        if folder == "**":
            pieces.append("")
        else:
            pieces[-1] += _segment_regex(folder) + "/"
    pieces[-1] += ".+" if last == "**" else _segment_regex(last)
    regex = _joined(pieces, "(?:[^/]+/)*")
    return re.compile(regex + ("(?:/.+)?" if with_contents else ""), re.DOTALL)


def matching(pattern: str, paths: Iterable[str]) -> list[str]:
    return list(filter(_compile(pattern, False).fullmatch, paths))


def covers(pattern: str, path: str) -> bool:
    """Whether `pattern` matches `path` or one of the folders above it."""
    return pattern == "." or _compile(pattern, True).fullmatch(path) is not None


def may_match_below(pattern: str, folder: str) -> bool:
    for wanted, actual in zip(pattern.split("/"), folder.split("/"), strict=False):
        if wanted in ("**", "."):
            return True
        if not _compile(wanted, False).fullmatch(actual):
            return False
    return True


def nearest_path(pattern: str, paths: Iterable[str]) -> str:
    """A sentence that suggests the path which `pattern` most likely meant."""
    candidates = list(paths)
    name = PurePosixPath(pattern).name
    same_name = matching(f"**/{name}", candidates) if name else []
    match = nearest(pattern, same_name or candidates, cutoff=0)
    return f"The nearest is {match!r}." if match else "The tree has no such files."


def literal_prefix(pattern: str) -> str:
    """The leading folders, or the whole path, up to the first wildcard."""
    return "/".join(itertools.takewhile(lambda part: not _WILD.search(part), pattern.split("/")))


class PathIndex:
    """Matches a glob against only the paths that start like it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = sorted(paths)

    def matching(self, pattern: str, with_contents: bool) -> list[str]:
        if pattern == ".":
            return list(self._paths) if with_contents else []
        prefix = literal_prefix(pattern)
        start = bisect.bisect_left(self._paths, prefix)
        end = bisect.bisect_left(self._paths, prefix + "0") if prefix else None  # "0" follows "/"
        return list(filter(_compile(pattern, with_contents).fullmatch, self._paths[start:end]))
