"""The text that a plan's compilers may see: its units and their headers, less dead branches."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from build_tools._commands.add.conditions import Macros
from build_tools._cxx.text import STRING
from build_tools._plan.model import Plan, Unit

_COMMENT_OR_LITERAL = re.compile(rf"//[^\n]*|/\*.*?\*/|({STRING}|'(?:\\.|[^'\\\n])')", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)((?:[^\n\\]|\\\n?)*)", re.MULTILINE)
_ONLY_ON_ROCM = {"__HIPCC__", "__HIP__", "__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__"}
_DEEPEST = 100


@dataclass(frozen=True)
class Inclusion:
    path: str
    line: int
    name: str


@dataclass
class LiveCode:
    texts: dict[str, str] = field(default_factory=dict)  # with comments and dead lines blank
    outside: list[Inclusion] = field(default_factory=list)  # headers that the fork lacks


def live_code(plan: Plan) -> LiveCode:
    """Each header is read once, under the macros that stand when it is first reached."""
    code = LiveCode()
    major, minor, *_ = plan.recipe.wheel.torch.split(".")
    readers: dict[object, _Reader] = {}
    for unit in plan.units:
        defines = dict(_defines(unit), TORCH_VERSION_MAJOR=major, TORCH_VERSION_MINOR=minor)
        key = (unit.include, *defines.items())
        if key not in readers:
            absent = set() if plan.recipe.library.backend == "rocm" else set(_ONLY_ON_ROCM)
            readers[key] = _Reader(plan, unit.include, Macros.of(defines, absent), code)
        readers[key].read(unit.source, is_certain=True, depth=0)
    return code


def _defines(unit: Unit) -> Iterator[tuple[str, str]]:
    for define in (
        *(flag[2:] for flag in unit.flags if flag.startswith("-D")),
        *unit.header_defines,
    ):
        name, equals, text = define.partition("=")
        yield name.partition("(")[0], text if equals else "1"


@dataclass
class _Branch:
    holds: bool | None
    had_held: bool | None = False

    def move_on(self, condition: bool | None) -> None:
        self.had_held = _either(self.had_held, self.holds)
        is_out = _either(self.had_held, None if condition is None else not condition)
        self.holds = None if is_out is None else not is_out


def _either(first: bool | None, second: bool | None) -> bool | None:
    return True if first or second else None if None in (first, second) else False


class _Reader:
    def __init__(self, plan: Plan, include: Sequence[str], macros: Macros, code: LiveCode) -> None:
        self._fork, self._include = plan.sources.fork, include
        self._macros, self._code = macros, code
        self._seen: set[str] = set()

    def read(self, path: str, is_certain: bool, depth: int) -> None:
        if path in self._seen or depth > _DEEPEST:
            return
        self._seen.add(path)
        raw = self._fork.read(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        text = _COMMENT_OR_LITERAL.sub(lambda match: match[1] or _blank(match[0]) or " ", raw)
        branches: list[_Branch] = []
        kept, position = [], 0
        for directive in _DIRECTIVE.finditer(text):
            is_live = all(branch.holds is not False for branch in branches)
            piece, position = text[position : directive.end()], directive.end()
            kept.append(piece if is_live else _blank(piece))
            word, rest = directive[1], directive[2].replace("\\\n", " ").strip()
            certain = is_certain and all(branch.holds for branch in branches)
            if word.startswith("if"):
                branches.append(_Branch(self._test(word, rest)))
            elif word.startswith("el") and branches:
                branches[-1].move_on(word == "else" or self._test(word[2:], rest))
            elif word == "endif":
                del branches[-1:]
            elif is_live and word in ("define", "undef") and (name := re.match(r"\w+", rest)):
                self._macros.define(
                    name[0], rest[name.end() :] if word == "define" else None, certain
                )
            elif is_live and word == "include" and (name := re.match(r'["<]([^">]+)', rest)):
                if header := self._find(name[1], path):
                    self.read(header, certain, depth + 1)
                else:
                    line = text.count("\n", 0, directive.start()) + 1
                    self._code.outside.append(Inclusion(path, line, name[1]))
        self._keep(path, "".join(kept) + text[position:])

    def _keep(self, path: str, text: str) -> None:
        """A line counts if it is live for any unit."""
        if (before := self._code.texts.get(path, text)) != text:
            pairs = zip(before.split("\n"), text.split("\n"), strict=True)
            text = "\n".join(max(pair, key=len) for pair in pairs)
        self._code.texts[path] = text

    def _test(self, word: str, rest: str) -> bool | None:
        forms = {"ifdef": f"defined {rest}", "ifndef": f"!defined {rest}"}
        return self._macros.holds(forms.get(word, rest))

    def _find(self, name: str, includer: str) -> str | None:
        for folder in (posixpath.dirname(includer), *self._include):
            place = self._fork.resolve(posixpath.normpath(posixpath.join(folder, name)))
            if place in self._fork.file_set:
                return place
        return None


def _blank(text: str) -> str:
    return "\n" * text.count("\n")
