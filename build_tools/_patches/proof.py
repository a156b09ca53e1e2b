"""Whether a new pin really has a patch's change, at the place for which the patch was made.

A merge or a reversed `git apply` cannot tell: both accept similar code elsewhere in the file.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_SCOPE_NAME = re.compile(rb"\b(?:class|struct|namespace)\s+(\w+)|(\w+)\s*(?:<[^<>()]*>\s*)?\(")
_STATEMENT = re.compile(rb"(if|else|elif|for|while|switch|return)\b")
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

    def _around(self, index: int) -> Iterator[bytes]:
        """The lines that open the blocks around a line, as its indentation shows them."""
        depth = _indentation(self._raw[index])
        for line in reversed(self._raw[:index]):
            if _indentation(line) < depth and re.match(rb"[\s}]*(?!\w+:\s*$)[A-Za-z_]", line):
                depth = _indentation(line)
                yield line.strip(b"}{ \t\r")

    def function(self, index: int) -> bytes | None:
        """The name of the innermost function or class around a line."""
        lines = (line for line in self._around(index) if not _STATEMENT.match(line))
        names = (match[1] or match[2] for line in lines for match in _SCOPE_NAME.finditer(line))
        return next((name for name in names if not name.startswith(b"__")), None)

    def context(self, index: int) -> object:
        """Equal for two lines that are in the same function, under the same conditions."""
        conditions: list[bytes] = []
        for line in self.lines[:index]:
            if line.startswith(b"#if"):
                conditions.append(line)
            elif conditions and line.startswith((b"#el", b"#endif")):
                outer = conditions.pop()
                conditions += [outer + line] if line.startswith(b"#el") else []
        before = b"".join(line.partition(b"//")[0] for line in self.lines[:index])
        in_comment = before.rfind(b"/*") > before.rfind(b"*/")
        depth = before.count(b"{") - before.count(b"}")
        blocks = (line for line in self._around(index) if not line.startswith((b"for", b"while")))
        return [b"".join(line.split()) for line in blocks], conditions, in_comment, depth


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
    def _own_line(self) -> int:
        return self.start if self.added else max(self.start - 1, 0)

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
        context = self.patched.context(self._own_line)

        def count_in_context(other: Text) -> int:
            return sum(other.context(place) == context for place in other.places(self.new_code))

        return bool(text.lines) and count_in_context(text) >= count_in_context(self.patched)

    def is_misplaced(self, merged: Text) -> bool:
        """Whether the function that it is for is still there, but another one got the edit."""
        name = self.patched.function(self._own_line) if self.patched.lines else None
        owners = {merged.function(place) for place in merged.places(self.new_code)}
        return bool(name and owners and name not in owners and merged.count([name + b"("]))

    def is_repeated(self, base: Text, upstream: Text) -> bool:
        """Whether it adds a definition that upstream has added at another place."""
        is_code = len(b"".join(self.added)) >= _SHORTEST_TRACEABLE and self.added[0][:1] != b"#"
        is_at_top = is_code and not self.removed and self.patched.function(self.start) is None
        return is_at_top and upstream.count(self.added) > base.count(self.added)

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
