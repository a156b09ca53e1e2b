"""Added lines that look like debugging code that someone forgot to remove.

These are guesses for a person to review, and never stop a bump. They match single lines of a diff
in several languages, so nothing here is parsed.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from build_tools._commands.bump.drift.edits import Hunk
from build_tools._commands.bump.drift.moves import is_code

_LONGEST_LINE = 300
_SCRIPTS = (".py", ".cmake", "CMakeLists.txt", "Makefile", ".sh", ".toml")
_ON, _OFF = r"(?:[1-9]|true|on)\b", r"(?:0|false|off|none)\b"
_SET = r"""\w*["']?(?:\s*:\s*\w+)?(?:\s*[=:,]\s*|\s+)["']?"""
_PRINT = "prints"
_RULES = {
    "switches debugging on": (
        rf"(?i:(?<!n)(?<!no)(?<!no_)(?<!disable_)(?:debug|verbose|trace|logging|log_level){_SET}{_ON})"
        r"|^#\s*define\s+\w*(?<![A-Z])(?:DEBUG|VERBOSE|TRACE)\w*$|-D\w*(?<![A-Z])DEBUG\w*(?![\w=])"
        r"|(?:[lL]evel|LEVEL)\W+(?:\w+(?:\.|::))*DEBUG\b|^#\s*undef\s+NDEBUG"
    ),
    "switches a check off": rf"(?i:\b(?:disable|skip|no)_?(?:mask|check|verif|valid){_SET}{_ON})"
    r"|\b(?:mark|unittest)\.(?:skip|xfail)\b(?!If|Unless)",
    "fixes a condition": r"^#\s*if\s+[01]\b|\bif\s*(?:constexpr\s*)?\(?\s*"
    r"(?:false|true|False|True|0)"
    r"\s*(?:[):]|&&|\|\||and\b|or\b)|(?:&&|\band)\s*[fF]alse\b|(?:\|\||\bor)\s*[tT]rue\s*[):]",
    "waits or stops": r"\b[a-z]+DeviceSynchronize\b|\bbreakpoint\(\)|\bset_trace\(|__brkpt",
    "builds for a debugger": r"""["'\s](?:-G|-O0|--device-debug)["'\s]""",
    "is marked as temporary": r"\b(?:HACK|XXX|DO NOT (?:COMMIT|MERGE|SUBMIT))\b"
    r"|(?i:\b(?:todo|fixme)\b.{0,30}\b(?:remove|revert|delete)\b|\bfor debug|\bdebug only)",
    _PRINT: r"(?<![\w.])(?:printf|print|print_tensor)\s*\(|\bstd::c(?:out|log)\b|\bcute::print",
}
_PATTERNS = {reason: re.compile(pattern) for reason, pattern in _RULES.items()}
_ANY = re.compile("|".join(_RULES.values()))
_SAFEGUARD = re.compile(r"(?i)mask|check|verif|valid|assert|sync|fence|barrier")
_SWITCHED = re.compile(rf"(?i)(\w+)(?:\s*:\s*\w+)?(?:\s*[=:]\s*|\s+)(?:({_ON})|{_OFF})")
_COMMENTED = re.compile(r"(?://+|#\s)\s*(.*)")
_EXPECTED_TO_PRINT = re.compile(r"(?i)(^|/)(test|bench|example|script|tool|setup\.py)")
_REPORTS_AN_ERROR = re.compile(r"(?i)error|fail|assert|invalid|unsupported|warn")


@dataclass(frozen=True)
class Leftover:
    path: str
    line: int
    text: str
    reason: str


def is_reviewed(path: str) -> bool:
    return is_code(path) or path.endswith(_SCRIPTS)


def leftovers(hunks: Iterable[Hunk]) -> Iterator[Leftover]:
    for hunk in hunks:
        if not is_reviewed(hunk.path):
            continue
        removed = {line[:_LONGEST_LINE] for line in hunk.removed}
        were_on = {m[1] for line in removed for m in _SWITCHED.finditer(line) if m[2]}
        previous = None
        for number, line in enumerate(hunk.added, start=hunk.line):
            text = line[:_LONGEST_LINE]
            reason = None if text in removed else _reason(hunk.path, text, removed, were_on)
            if reason and not reason == previous == _PRINT:  # report only the first of several
                yield Leftover(hunk.path, number, text, reason)
            previous = reason if text else previous


def _reason(path: str, text: str, removed: set[str], were_on: set[str]) -> str | None:
    comment = _COMMENTED.fullmatch(text)
    if comment and comment[1] and comment[1] in removed:
        return "comments code out"
    for switch in _SWITCHED.finditer(text) if were_on and not comment else ():
        if not switch[2] and switch[1] in were_on and _SAFEGUARD.search(switch[1]):
            return "switches a check off"
    for reason, pattern in _PATTERNS.items() if _ANY.search(text) else ():
        if comment and reason != "is marked as temporary":
            continue
        if reason == _PRINT and (_EXPECTED_TO_PRINT.search(path) or _REPORTS_AN_ERROR.search(text)):
            continue
        if pattern.search(text):
            return reason
    return None
