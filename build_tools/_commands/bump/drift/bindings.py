"""Reads operators and their signatures from `m.def` calls, without compiling."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from build_tools._cxx.text import STRING, split_arguments, without_comments

_DEF = re.compile(r"(?:\.|->)\s*def\s*\(")
_NAMED = re.compile(r'(?:\barg(?:_v)?\s*\(\s*"(\w+)"\s*\)|"(\w+)"_a)[^=]*(?:=(.*))?', re.DOTALL)
_FUNCTION = re.compile(r"(\w+)\s*(?:<[^()]*>)?[\s)]*$")
_DECLARED = re.compile(r"\s*(?:noexcept\s*)?(?:->\s*([^;{]+))?[;{]")
_RESULT_TYPE = re.compile(r"[\w\s:<>,*&]*[\w>*&]\s*")
_NOT_THE_TYPE = re.compile(
    r"\b(?:static|inline|extern|constexpr)\b|\btemplate\s*<[^<>]*>|(\w+::)+$"
)
_TYPE_WORDS = {"bool", "char", "double", "float", "int", "long", "short", "unsigned"}


@dataclass(frozen=True)
class Binding:
    signature: str
    parameters: tuple[str, ...] | None = None  # their C++ names, where each has one
    keywords: tuple[str, ...] = ()  # from py::arg


def read_bindings(texts: Mapping[str, str]) -> dict[str, list[Binding]]:
    """Each bound name with its overloads."""
    reader = _Reader(texts)
    found: dict[str, list[Binding]] = {}
    for path, text in texts.items():
        if "def" not in text or not _DEF.search(text):
            continue
        code = reader.code(path)
        for call in _DEF.finditer(code):
            arguments, _ = split_arguments(code, call.end() - 1)
            literal = "".join(
                s[1:-1] for s in re.findall(STRING, arguments[0] if arguments else "")
            )
            if "(" in literal:
                name, binding = (
                    literal.partition("(")[0].strip(),
                    Binding(" ".join(literal.split())),
                )
            elif literal and len(arguments) > 1:
                name, binding = literal, reader.binding(literal, arguments[1:], path)
            else:
                continue
            if binding not in found.setdefault(name, []):
                found[name].append(binding)
    return found


class _Reader:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._code: dict[str, str] = {}

    def code(self, path: str) -> str:
        if path not in self._code:
            self._code[path] = re.sub(r"(?m)^[ \t]*#.*", ";", without_comments(self._texts[path]))
        return self._code[path]

    def binding(self, name: str, arguments: Sequence[str], path: str) -> Binding:
        target = arguments[0]
        named = [match for argument in arguments[1:] if (match := _NAMED.search(argument))]
        keywords = tuple(match[1] or match[2] for match in named)
        declaration = self._declaration(target, path)
        if declaration is None:
            return Binding(f"{name}({', '.join(keywords) or '...'})", None, keywords)
        result, items = declaration
        pairs = [_type_and_name(item) for item in items if item != "void"]
        shown = [f"{kind} {label}".strip() for kind, label in pairs]
        for index, match in enumerate(named[: len(shown)]):
            default = f" = {_tidy(match[3])}" if match[3] else ""
            shown[index] = f"{pairs[index][0]} {keywords[index]}{default}"
        names = tuple(label for _, label in pairs)
        returns = f" -> {_tidy(result)}" if result else ""
        return Binding(
            f"{name}({', '.join(shown)}){returns}", names if all(names) else None, keywords
        )

    def _declaration(self, target: str, path: str) -> tuple[str, list[str]] | None:
        if start := re.match(r"\+?\[[^\]]*\]\s*\(", target):
            items, end = split_arguments(target, start.end() - 1)
            trailing = _DECLARED.match(target, end)
            return (trailing and trailing[1]) or "", items
        function = _FUNCTION.search(target[-500:])
        found = None
        for found in self._declarations(function[1], path) if function else ():
            if all(_type_and_name(item)[1] for item in found[1]):
                break
        return found

    def _declarations(self, function: str, first: str) -> Iterator[tuple[str, list[str]]]:
        for path in (first, *self._texts):
            code = self.code(path) if function in self._texts[path] else ""
            for use in re.finditer(rf"\b{function}\s*\(", code):
                statement = max(code.rfind(mark, 0, use.start()) for mark in ";{}") + 1
                lead = _NOT_THE_TYPE.sub("", code[statement : use.start()][-500:])
                if not _RESULT_TYPE.fullmatch(lead) or re.search(r"\b(return|else)\b", lead):
                    continue
                items, end = split_arguments(code, use.end() - 1)
                if trailing := _DECLARED.match(code, end):
                    yield trailing[1] or lead, items


def _type_and_name(parameter: str) -> tuple[str, str]:
    text = _tidy(parameter.partition("=")[0])
    kind, _, name = text.rpartition(" ")
    unnamed = kind in ("", "const") or name in _TYPE_WORDS or not name.isidentifier()
    return (text, "") if unnamed else (kind, name)


def _tidy(code: str) -> str:
    """So that a change of layout is no change of signature."""
    tight = re.sub(r" ?([<>,&*(){}]|::) ?", r"\1", " ".join(code.split()))
    return re.sub(r"([,&*>])(?=\w)", r"\1 ", tight)
