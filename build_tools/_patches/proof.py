"""Whether a new pin really has a patch's change, at the place for which the patch was made.

A merge or a reversed `git apply` cannot tell: both accept similar code elsewhere in the file.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_SCOPE_NAME = re.compile(rb"\b(?:class|struct|namespace)\s+(\w+)|(\w+)\s*(?:<[^<>()]*>\s*)?\(")
_STATEMENTS = (b"if", b"for", b"while", b"switch", b"constexpr", b"return", b"elif")
_SHORTEST_TRACEABLE = 12  # shorter code, such as `break;`, can be anywhere by chance


class Text:
    """A file's lines without white space, so that indentation and line ends do not matter."""

    def __init__(self, content: bytes | None) -> None:
        self._raw = [line for line in (content or b"").splitlines() if line.strip()]
        self.lines = [b"".join(line.split()) for line in self._raw]
        self._joined = b"".join(self.lines)

    def count(self, lines: Sequence[bytes]) -> int:
        """How often it has this code, with any line breaks."""
        return self._joined.count(b"".join(lines)) if lines else 0

    def places(self, lines: Sequence[bytes]) -> Iterator[int]:
        ends = range(len(lines), len(self.lines) + 1)
        return (end - len(lines) for end in ends if self.lines[end - len(lines) : end] == lines)

    def scopes(self, index: int) -> list[bytes]:
        """The functions and classes around a line, as its indentation shows them."""
        names, depth = [], _indentation(self._raw[index])
        for line in reversed(self._raw[:index]):
            if _indentation(line) < depth and re.match(rb"\s*(?!\w+:\s*$)[A-Za-z_]", line):
                depth = _indentation(line)
                found = (match[1] or match[2] for match in _SCOPE_NAME.finditer(line))
                if not line.lstrip().startswith(_STATEMENTS):
                    names += [name for name in found if not name.startswith(b"__")][:1]
        return names


def _indentation(line: bytes) -> int:
    return len(line) - len(line.lstrip())


@dataclass(frozen=True)
class Edit:
    """One run of changed lines."""

    patched: Text
    start: int  # in `patched`
    removed: list[bytes]
    added: list[bytes]

    def _between_neighbours(self, lines: list[bytes]) -> list[bytes]:
        text, end = self.patched.lines, self.start + len(self.added)
        return [*text[max(self.start - 1, 0) : self.start], *lines, *text[end : end + 1]]

    @property
    def old_code(self) -> list[bytes]:
        """What a file that lacks this edit has."""
        is_short = len(b"".join(self.removed)) < _SHORTEST_TRACEABLE
        return self._between_neighbours(self.removed) if is_short else self.removed

    @property
    def new_code(self) -> list[bytes]:
        return self.added or self._between_neighbours([])

    def is_in(self, text: Text) -> bool:
        """It has the new code in the same function, and no more of the old code than is left."""
        if text.count(self.old_code) > self.patched.count(self.old_code):
            return False
        if not self.patched.lines:
            return True
        own = self.start if self.added else max(self.start - 1, 0)
        scopes = self.patched.scopes(own)

        def count_in_scope(other: Text) -> int:
            return sum(other.scopes(place) == scopes for place in other.places(self.new_code))

        return bool(text.lines) and count_in_scope(text) >= count_in_scope(self.patched)

    def was_made(self, before: Text, after: Text) -> bool:
        """Whether a merge that turned `before` into `after` made this edit."""
        if self.added and after.count(self.added) > before.count(self.added):
            return True
        return after.count(self.old_code) < before.count(self.old_code)

    def has_moved(self, before: Text, after: Text) -> bool:
        """Whether another file gained the code that this edit changes."""
        is_traceable = len(b"".join(self.old_code)) >= _SHORTEST_TRACEABLE
        return is_traceable and after.count(self.old_code) > before.count(self.old_code)


def edits(base: bytes | None, patched: bytes | None) -> list[Edit]:
    old, new = Text(base), Text(patched)
    changes = difflib.SequenceMatcher(a=old.lines, b=new.lines).get_opcodes()
    return [
        Edit(new, first, old.lines[start:end], new.lines[first:last])
        for kind, start, end, first, last in changes
        if kind != "equal"
    ]
