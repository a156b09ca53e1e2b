"""The one lexer: a file's comments, literals, directives and names.

tree-sitter does not do this part. It misreads a comment in a directive and an `#include` in an
initializer, and it is too slow to run over every header of a fork.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

HEADER_ENDINGS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")

_SPLICES = re.compile(r"\\[ \t]*\n(?:[^\s\\]|\\[ \t]*\n)*")
_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?(?:\*/|\Z)
    | "(?<=R")([^\s()\\]{0,16})\(.*?(?:\)\1"|\Z)    # a raw string
    | "(?:[^"\\\n]+|\\.)*"?
    | '\w' | '(?!(?<=[\dA-Fa-f]')[\dA-Fa-f])(?:[^'\\\n]|\\.)*'?    # but no digit separator
    | \#[ \t]*include[ \t]*<[^>\r\n]*>""",
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(r"\n[^\S\n]*#[^\S\n]*(\w*)(.*)")
_NAME = r"\b(?={})(?<!\w::)(?P<name>\w+(?:::\w+)*)(?=\s*\(\s*(?P<argument>\w*)|)"


class Directive(NamedTuple):
    line: int
    keyword: str  # such as `include`
    argument: str
    start: int  # in `Source.code`
    end: int

    @property
    def macro(self) -> tuple[str, str]:
        """The name and the body of a `#define`."""
        match = re.match(r"(\w*)(?:\([^)]*\))?(.*)", self.argument)
        assert match
        return match[1], match[2]


class Name(NamedTuple):
    line: int
    text: str  # such as `a::b`
    argument: str | None  # the first word after its `(`, or None if no `(` follows


class Source:
    """`code` has no comments or line splices. A `\\r` in it marks each line that was joined."""

    def __init__(self, content: bytes | str) -> None:
        text = content if isinstance(content, str) else content.decode(errors="surrogateescape")
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def code(self) -> str:
        joined = _SPLICES.sub(lambda m: re.sub(r"[\\\s]", "", m[0]) + _breaks(m[0]), self.text)
        return _COMMENT_OR_LITERAL.sub(_on_one_line, joined)

    @cached_property
    def directives(self) -> list[Directive]:
        found, line, start = [], 1, 0
        for match in _DIRECTIVE.finditer("\n" + self.code):
            line, start = line + len(_breaks(self.code[start : match.start()])), match.start()
            found.append(Directive(line, match[1], match[2].strip(), start, match.end() - 1))
        return found

    @cached_property
    def macros(self) -> dict[str, str]:
        """The body of each macro, whatever conditions surround it."""
        return dict(d.macro for d in self.directives if d.keyword == "define")

    @property
    def tested_macros(self) -> list[str]:
        conditions = (d.argument for d in self.directives if d.keyword.startswith(("if", "elif")))
        return re.findall(r"\w+", " ".join(conditions))

    def version(self, prefix: str) -> str:
        """From the macros PREFIX_MAJOR and PREFIX_MINOR. Empty if they are not there."""
        parts = (self.macros.get(f"{prefix}_{part}", "").strip() for part in ("MAJOR", "MINOR"))
        return ".".join(filter(str.isdecimal, parts))

    def names(self, pattern: str) -> Iterator[Name]:
        """The names outside literals that start with the regular expression `pattern`."""
        code = _COMMENT_OR_LITERAL.sub('""', self.code) if re.search(pattern, self.text) else ""
        line, start = 1, 0
        for match in re.finditer(_NAME.format(pattern), code):
            line, start = line + len(_breaks(code[start : match.start()])), match.start()
            yield Name(line, match["name"], match["argument"])

    def calls(self, pattern: str) -> list[Name]:
        """Those of `names` that a `(` follows."""
        return [name for name in self.names(pattern) if name.argument is not None]

    def mentions(self, word: str) -> bool:
        """Whether the code has this word outside its literals."""
        return word in self.text and word in self.words

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", _COMMENT_OR_LITERAL.sub(" ", self.code)))

    def only(self, live: Collection[Directive]) -> "Source":
        """With every other directive blank, and also the code that follows it."""
        starts = [*(directive.start for directive in self.directives), len(self.code)]
        parts = [self.code[: starts[0]]]
        for directive, end in zip(self.directives, starts[1:], strict=True):
            part = self.code[directive.start : end]
            parts.append(part if directive in live else "\n" * len(_breaks(part)))
        kept = Source("")
        kept.text = kept.code = "".join(parts)
        return kept


def _breaks(text: str) -> str:
    return "\r" * (text.count("\n") + text.count("\r"))


def _on_one_line(match: re.Match[str]) -> str:
    token = match[0]
    if token[0] == "/":
        return " " + _breaks(token)
    if "\n" in token or "\r" in token:
        return token.replace("\r", "").replace("\n", " ") + _breaks(token)
    return token
