"""Reads the errors out of what gcc, clang or nvcc's front end printed."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

_ERROR = re.compile(
    r"(?:(?P<path>\S.*?)(?::(?P<line>\d+)(?::\d+)?|\((?P<nvcc_line>\d+)\))|[\w<>+. -]+?) ?: "
    r"(?:fatal |catastrophic )?error(?: #[\w-]+)?: (?P<message>.*)"
)
_WARNING = re.compile(r"\S.*?: (?:warning|remark)(?: #[\w-]+)?: ")
_OF_THE_DRIVER = re.compile(r"\w+ (?:fatal|error) +: (.*)")
# gcc names the way to an error above it. Notes, and nvcc, name it below.
_ABOVE = re.compile(r"(?:In file included| +) from (.+?):(\d+)[,:]|(\S.*?):(\d+):\d+: +required ")
_BELOW = re.compile(r"(\S.*?):(\d+):\d+: note: |.* at line (\d+) of (.+)")
_CARET = re.compile(r"[ \d|~]*\^[ ~]*")
_QUALIFIED_NAME = re.compile(r"\w+(?:::\w+)*")
_MISSING_HEADER = re.compile(r"(.+): No such file or directory|'(.+)' file not found")


@dataclass(frozen=True, order=True)
class CompilerError:
    path: str
    line: int  # 0 if the compiler names none
    message: str
    marked: str = ""  # the name that the compiler's caret points at, with its namespaces

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.message}"

    @property
    def missing_header(self) -> str | None:
        match = _MISSING_HEADER.fullmatch(self.message)
        return match[1] or match[2] if match else None


def compiler_errors(output: str, unit: str, is_own: Callable[[str], bool]) -> list[CompilerError]:
    """An error in a file that is not `is_own` is put at the own line that led to it."""
    lines = output.split("\n")
    starts = [n for n, line in enumerate(lines) if _ERROR.match(line) or _WARNING.match(line)]
    errors = []
    for before, start, end in zip([-1, *starts], starts, [*starts[1:], len(lines)], strict=False):
        error = _ERROR.match(lines[start])
        if not error or _WARNING.match(lines[start][: error.start("message")]):
            continue
        below = lines[start + 1 : end]
        here = (error["path"] or "", int(error["line"] or error["nvcc_line"] or 0))
        places = (here, *_callers(lines[before + 1 : start], below))
        normal = ((posixpath.normpath(path), line) for path, line in places)
        path, line = next((place for place in normal if is_own(place[0])), (unit, 0))
        errors.append(CompilerError(path, line, error["message"].strip(), _marked(below)))
    if not errors:
        refusals = filter(None, map(_OF_THE_DRIVER.match, lines))
        errors = [CompilerError(unit, 0, refusal[1].strip()) for refusal in refusals]
    return list(dict.fromkeys(errors))


def _callers(above: Sequence[str], below: Sequence[str]) -> Iterator[tuple[str, int]]:
    """The most telling first: a template's use, a macro's use, and last an include."""
    leading = list(filter(None, map(_ABOVE.match, above)))
    yield from ((match[3], int(match[4])) for match in leading if match[3])
    for match in filter(None, map(_BELOW.match, below)):
        yield match[1] or match[4], int(match[2] or match[3])
    yield from ((match[1], int(match[2])) for match in leading if match[1])


def _marked(below: Sequence[str]) -> str:
    if len(below) < 2 or not _CARET.fullmatch(below[1]):
        return ""
    column = below[1].index("^")
    names = _QUALIFIED_NAME.finditer(below[0])
    return next((name[0] for name in names if name.start() <= column < name.end()), "")
