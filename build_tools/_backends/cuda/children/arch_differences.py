"""Finds the definitions in which a unit's preprocessed code differs between two archs.

Whatever is not understood counts as a difference that matters. docs/speed.md has the rules.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_CHUNK = 1 << 16

_MARKER = re.compile(rb'\n# (\d+) "(.*)"')
_DIRECTIVE = re.compile(rb"(?m)^#.*")
_BLANKS = re.compile(rb"(?:\n# \d.*|\s)*")
_BLANKS_AND_PRAGMAS = re.compile(rb"(?:\n#.*|\s)*")
# Literals and directives are matched only so that their braces do not count.
_TOKEN = re.compile(
    rb"""[{};] | \n\#.* | "(?<=R")([^\s()\\"]{0,16})\([\s\S]*?\)\1" | "(?:[^"\\\n]|\\.)*"
    | '(?:\\.|[^\w\\\n])' | '(?<!\w')(?:[^'\\\n]|\\.)+' | '\w'""",
    re.VERBOSE,
)
_NEW_DECLARATION = re.compile(rb"(?!(?:and|or|xor|bitand|bitor|not_eq|catch)\b)[\w\[~]")
_ATTRIBUTE = re.compile(rb"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|\[\[[^][]*\]\]")
_NAMESPACE = re.compile(rb'\s*(?:(?:inline\s+)?namespace\b[\w\s:]*|extern\s*"C(?:\+\+)?"\s*)')
_CLASS = re.compile(
    rb"(?s)(?:\s|\w+\s*:)*(template\s*<.*>\s*)?(?:struct|class|union)\s+(\w+)\s*(?:[<:].*|final\s*)?"
)
# Matched after each outermost pair of parentheses has become "@".
_FUNCTION = re.compile(
    rb"(?:\boperator\s*(?:@|[^\w\s@]+)|\b(?!\w*(?:decltype|typeof|noexcept|_type\b))\w+)\s*@"
    rb"(?:\s|&|const|volatile|noexcept\s*@?|override|final)*$"
)
# The compiler can use such a body without emitting it: for a constant or a type, say.
_USED_UNSEEN = re.compile(rb"\b(?:constexpr|consteval|auto|requires|try)\b|~|\]\s*[(<]")
_ON_DEVICE = re.compile(rb"__attribute__\s*\(\((?:device|global)\)\)")
_NUMBER_ASSIGNED = re.compile(rb"(?<=[;{}])(\s*\w+\s*=)\s*\d+\s*;")
_CONSTANT = re.compile(
    rb"(?:\n# \d.*|\s)*(?:static )?const(?:expr)? (?:std::|unsigned )?\w+ (\w+) = \w+;"
)
_LASTING_PRAGMA = re.compile(rb"\n#(?! \d|pragma\s+unroll\b)")


class DifferenceError(Exception):
    """The two archs may need different device code."""


class Definition(NamedTuple):
    file: str  # without its folder, which cicc may spell in another way
    first_line: int
    last_line: int


class _Scope(NamedTuple):
    start: int  # of the declaration
    brace: int


class _Reader:
    """Moves forward through the code, and knows which braces are open."""

    def __init__(self, code: bytes, position: int = 0) -> None:
        self.code, self.position, self.declaration = code, position, position
        self.scopes: list[_Scope] = []
        self.string_end = 0

    def move_to(self, end: int) -> None:
        for token in _TOKEN.finditer(self.code, self.position):
            if token.start() >= end:
                break
            self._take(token)

    def leave(self, depth: int) -> int:
        """Moves past the brace that leaves `depth` scopes open, and returns that position."""
        for token in _TOKEN.finditer(self.code, self.position):
            self._take(token)
            if len(self.scopes) == depth:
                return self.position
        raise DifferenceError("a brace is never closed")

    def _take(self, token: re.Match[bytes]) -> None:
        self.position = end = token.end()
        if (text := token[0]) == b";":
            self.declaration = end
        elif text == b"{":
            self.scopes.append(_Scope(self.declaration, token.start()))
            self.declaration = end
        elif text == b"}" and self.scopes:
            start = self.scopes.pop().start
            # Otherwise the braces were part of a longer declaration, as in `f(T t = {})`.
            is_over = _NEW_DECLARATION.match(self.code, _skip(_BLANKS_AND_PRAGMAS, self.code, end))
            self.declaration = end if is_over else start
        elif text.startswith(b'"'):
            self.string_end = end


def differences(first: bytes, other: bytes) -> Iterator[Definition]:
    """If none of these is in the first arch's device code, the other's device code is the same."""
    reader, i, j = _Reader(first), 0, 0
    offsets: list[
        tuple[int, int]
    ] = []  # from where in `first`, and how far on the same is in other
    while True:
        offsets.append((i, j - i))
        same = _common_length(first, i, other, j)
        i, j = i + same, j + same
        if (i, j) == (len(first), len(other)):
            return
        reader.move_to(i)
        if reader.string_end <= i and (ends := _past_markers(first, i, other, j, same)):
            i, j = ends
            continue
        file, line = _place(first, i)
        heads = [_DIRECTIVE.sub(b"", first[start:brace]) for start, brace in reader.scopes]
        if all(_NAMESPACE.fullmatch(_ATTRIBUTE.sub(b" ", head)) for head in heads):
            start = reader.declaration
            if constants := _unused_constants(first, start, other, start + _offset(offsets, start)):
                i, j = constants
                yield _definition(first, start, i, _place(first, i))
                continue
        for depth, template in _enclosing_definitions(heads):
            start, brace = reader.scopes[depth]
            twin = brace + _offset(offsets, brace)
            i, j = reader.leave(depth), _Reader(other, twin).leave(0)
            bodies = first[brace:i], other[twin:j]
            if (
                _is_never_named(template, (first, other), bodies)
                if template
                else _acts_only_if_emitted(heads[: depth + 1], bodies)
            ) and not any(map(_LASTING_PRAGMA.search, bodies)):
                yield _definition(first, start, i, _place(other, j))
                break
        else:
            raise DifferenceError(f"{file.rpartition('/')[2]}:{line} differs")


def _offset(offsets: list[tuple[int, int]], position: int) -> int:
    return next(offset for start, offset in reversed(offsets) if start <= position)


def _skip(blanks: re.Pattern[bytes], code: bytes, position: int) -> int:
    found = blanks.match(code, position)
    return found.end() if found else position


def _place(code: bytes, position: int) -> tuple[str, int]:
    """The file and line that the compiler takes this position for."""
    if not (marker := _MARKER.match(code, max(code.rfind(b"\n# ", 0, position), 0))):
        raise DifferenceError("the code has no line markers")
    return os.fsdecode(marker[2]), int(marker[1]) + code.count(b"\n", marker.end(), position) - 1


def _common_length(first: bytes, i: int, other: bytes, j: int) -> int:
    length, step = 0, _CHUNK
    while step:
        piece = first[i + length : i + length + step]
        if len(piece) == step and other.startswith(piece, j + length):
            length += step
        else:
            step //= 2
    return length


def _past_markers(first: bytes, i: int, other: bytes, j: int, same: int) -> tuple[int, int] | None:
    """Where the code goes on, if only line markers differ: for a header of macros, say."""
    back = i - first.rfind(b"\n", 0, i)
    if back > same:
        return None
    x, y = _skip(_BLANKS, first, i - back), _skip(_BLANKS, other, j - back)
    if x < i or y < j or (x, y) == (i, j):
        return None
    is_end = (x, y) == (len(first), len(other))
    return (x, y) if is_end or _place(first, x) == _place(other, y) else None


def _enclosing_definitions(heads: list[bytes]) -> list[tuple[int, bytes | None]]:
    """The depth of a function and of the class templates around it, with their names."""
    found: list[tuple[int, bytes | None]] = []
    for depth, head in enumerate(_ATTRIBUTE.sub(b" ", head) for head in heads):
        if _is_function(head):
            found.append((depth, None))
            break
        if match := _CLASS.fullmatch(head):
            found += [(depth, match[2])] if match[1] else []
        elif not _NAMESPACE.fullmatch(head):
            break
    return found[::-1]


def _is_function(head: bytes) -> bool:
    count = 1
    while count:
        head, count = re.subn(rb"\([^()]*\)", b"@", head)
    return b"(" not in head and _FUNCTION.search(head) is not None


def _acts_only_if_emitted(heads: list[bytes], bodies: tuple[bytes, bytes]) -> bool:
    *around, head = (_ATTRIBUTE.sub(b" ", head) for head in heads)
    if _USED_UNSEEN.search(head) or b";" not in b"".join(bodies):
        return False
    # A call of a constructor that does nothing is left out.
    for name in re.findall(rb"(\w+)\s*\(", head):
        if re.search(rb"\b%s\b" % name, b" ".join(around)) or re.search(
            rb"(?s)\b%s\s*(<.*>\s*)?::\s*%s\s*\(" % (name, name), head
        ):
            return False
    if _ON_DEVICE.search(heads[-1]):
        return b"<<<" not in b"".join(bodies)
    # Host code is never emitted, yet it decides which kernel templates are instantiated.
    first, other = (_NUMBER_ASSIGNED.sub(rb"\1;", _DIRECTIVE.sub(b"", body)) for body in bodies)
    return first.split() == other.split()


def _is_never_named(name: bytes, codes: tuple[bytes, bytes], bodies: tuple[bytes, bytes]) -> bool:
    word = re.compile(rb"%s\b(?<!\w%s)" % (name, name))
    pairs = zip(codes, bodies, strict=True)
    return all(len(word.findall(code)) == len(word.findall(body)) + 1 for code, body in pairs)


def _unused_constants(first: bytes, i: int, other: bytes, j: int) -> tuple[int, int] | None:
    """Where they end, if both codes go on with a constant that nothing names."""
    a, b = _CONSTANT.match(first, i), _CONSTANT.match(other, j)
    if a and b and a[1] == b[1] and _is_never_named(a[1], (first, other), (b"", b"")):
        return a.end(), b.end()
    return None


def _definition(code: bytes, start: int, end: int, other_end: tuple[str, int]) -> Definition:
    path, first_line = _place(code, _skip(_BLANKS_AND_PRAGMAS, code, start))
    file, (last_path, last_line) = path.rpartition("/")[2], _place(code, end)
    is_plain = re.fullmatch(r"[\w.+-]+", file, re.ASCII) and first_line <= last_line
    if not is_plain or last_path != path or other_end != (path, last_line):
        raise DifferenceError(f"{file}:{first_line} differs")
    return Definition(file, first_line, last_line)
