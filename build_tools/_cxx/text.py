"""The little that can be read from C++ text without a compiler."""

import re

HEADER_ENDINGS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
STRING = r'"(?:\\.|[^"\\\n])*"'

_COMMENT_OR_LITERAL = re.compile(rf"//[^\n]*|/\*.*?\*/|({STRING}|'(?:\\.|[^'\\\n])')", re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_TOKEN = re.compile(rf"{STRING}|'(?:\\.|[^'\\\n])'|->|<<|[][(){{}}<>,]")


def included_names(text: str) -> list[str]:
    return _INCLUDE.findall(text)


def without_comments(text: str) -> str:
    return _COMMENT_OR_LITERAL.sub(lambda match: match[1] or " ", re.sub(r"\\\r?\n", " ", text))


def split_arguments(code: str, start: int) -> tuple[list[str], int]:
    """The items of the list whose `(` is at `start`, and the position after its `)`."""
    items: list[str] = []
    depth = angles = 0
    begun = start + 1
    for token in _TOKEN.finditer(code, start):
        mark = token[0]
        depth += (mark in "([{") - (mark in ")]}")
        if depth == 1 and mark in ("<", ">"):
            angles = max(0, angles + (1 if mark == "<" else -1))
        if depth == 0 or (depth == 1 and not angles and mark == ","):
            items.append(code[begun : token.start()].strip())
            begun = token.end()
        if depth == 0:
            return ([] if items == [""] else items), begun
    return [], len(code)
