"""A bump report for a terminal, and for a pull request."""

import re
from collections.abc import Iterable

from build_tools._commands.bump.report import BumpReport
from build_tools._commands.bump.sections import Line, Quoted, outcome, sections, title
from build_tools._util.redact import redact

_MOST_LINES = 40
_LONGEST_QUOTE = 1000
# GitHub takes 65,536 characters in a pull request's body.
_MARKDOWN_PER_SECTION = 3500
_ALWAYS_WHOLE = ("Problems", "Patches")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_text(report: BumpReport) -> str:
    parts = [plain(title(report))]
    for heading, lines in sections(report):
        shown = lines if heading in _ALWAYS_WHOLE else lines[:_MOST_LINES]
        body = [*map(plain, shown), *_rest(len(lines) - len(shown))]
        parts.append("\n  ".join([heading, *body]))
    return "\n\n".join([*parts, outcome(report)])


def as_markdown(report: BumpReport) -> str:
    parts = [f"## {_marked(title(report))}", outcome(report)]
    for heading, lines in sections(report):
        shown: list[str] = []
        room = _MARKDOWN_PER_SECTION * (3 if heading in _ALWAYS_WHOLE else 1)
        for line in map(_marked, lines):
            room -= len(line)
            if room < 0 and shown:
                break
            shown.append(line)
        items = "".join(f"\n- {line}" for line in (*shown, *_rest(len(lines) - len(shown))))
        parts.append(f"### {heading}\n{items}")
    return "\n\n".join(parts)


def plain(line: Line) -> str:
    return "".join(map(_safe, line))


def _rest(count: int) -> Iterable[str]:
    return [f"and {count:,} more; --json has all"] if count else []


def _safe(text: str) -> str:
    cut = redact(text)[:_LONGEST_QUOTE] + "..." * (len(text) > _LONGEST_QUOTE)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], cut.replace("\t", " "))


def _marked(line: Line) -> str:
    return "".join(
        _code(_safe(part)) if isinstance(part, Quoted) else part for part in line
    ).strip()


def _code(text: str) -> str:
    """In a code span, a fork's words are no markup, link or mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " if "`" in text or not text else ""
    return f"{fence}{gap}{text}{gap}{fence}"
