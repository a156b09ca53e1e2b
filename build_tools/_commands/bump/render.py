"""Formats a bump report as text for a terminal, or as Markdown for a pull request."""

import itertools
import re

from build_tools._commands.bump.report import BumpReport
from build_tools._commands.bump.sections import Line, Quoted, outcome, sections, title
from build_tools._commands.bump.verdict import verdict
from build_tools._util import first_lines, redact

_MAX_LINES = 40
_MAX_QUOTE_LENGTH = 1000
# GitHub allows 65,536 characters in a pull request's body.
_MARKDOWN_PER_SECTION = 3500
_MORE = "; --json has all"
_IMPORTANT_SECTIONS = ("Problems", "Patches")
_IN_COMMITS = ("Forced past", "Nested pins", "Recipe", "Patches", "Operators", "Kernel tables")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_text(report: BumpReport) -> str:
    parts = [summary(report)]
    for heading, lines in sections(report):
        most = len(lines) if heading in _IMPORTANT_SECTIONS else _MAX_LINES
        body = first_lines(list(map(plain, lines)), most, _MORE)
        parts.append("\n  ".join([heading, *body]))
    return "\n\n".join([*parts, outcome(report)])


def as_markdown(report: BumpReport) -> str:
    headline, *points = map(_markdown, verdict(report))
    top = [f"## {_markdown(title(report))}", f"**{headline}**", *(f"- {text}" for text in points)]
    parts = ["\n".join(top), outcome(report)]
    for heading, lines in sections(report):
        room = _MARKDOWN_PER_SECTION * (3 if heading in _IMPORTANT_SECTIONS else 1)
        texts = list(map(_markdown, lines))
        fitting = sum(total <= room for total in itertools.accumulate(map(len, texts)))
        items = "".join(f"\n- {text}" for text in first_lines(texts, max(fitting, 1), _MORE))
        opening = "<details open>" if heading == "Problems" else "<details>"
        parts.append(f"{opening}<summary>{heading}</summary>\n{items}\n\n</details>")
    return "\n\n".join(parts)


def as_commit_message(report: BumpReport) -> str:
    """Leaves out the fork's commit subjects: a "Fixes #1" would close this repository's issue."""
    parts = [summary(report).replace("\n", "\n\n", 1)]
    for heading, lines in sections(report):
        if heading in _IN_COMMITS:
            body = first_lines(list(map(plain, lines)), _MAX_LINES * 5)
            parts.append("\n- ".join([f"{heading}:", *body]))
    return "\n\n".join(parts) + "\n"


def summary(report: BumpReport) -> str:
    headline, *points = map(plain, verdict(report))
    return "\n".join([plain(title(report)), headline, *(f"- {text}" for text in points)])


def plain(line: Line) -> str:
    return "".join(map(_printable, line))


def _printable(text: str) -> str:
    cut = redact(text)[:_MAX_QUOTE_LENGTH] + ("..." if len(text) > _MAX_QUOTE_LENGTH else "")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], cut.replace("\t", " "))


def _markdown(line: Line) -> str:
    parts = (_code_span(_printable(part)) if isinstance(part, Quoted) else part for part in line)
    return "".join(parts).strip()


def _code_span(text: str) -> str:
    """Inside a code span, text from a fork cannot become markup, a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " if "`" in text or not text else ""
    return f"{fence}{gap}{text}{gap}{fence}"
