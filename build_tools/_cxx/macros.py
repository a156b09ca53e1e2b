"""Expands a few chosen macros, such as those with which a fork binds its operators."""

import re
from collections.abc import Mapping

from build_tools._cxx.source import Directive, Source
from build_tools._util.schemas import split_items

_MAX_EXPANSIONS = 2000  # macros may use each other without end
_MAX_LENGTH = 1 << 22
_PARENTHESIS = re.compile(r'"(?:\\.|[^"\\])*"|[()]')


def expanded(source: Source, macros: Mapping[str, Directive]) -> Source:
    """The code without its directives, and with each use of `macros` replaced."""
    starts = [*(directive.start for directive in source.directives), len(source.code)]
    ends = [0, *(directive.end for directive in source.directives)]
    code = "".join(source.code[end:start] for end, start in zip(ends, starts, strict=True))
    uses = re.compile(rf'"(?:\\.|[^"\\\n])*"|\b({"|".join(macros)})\b')
    position = 0
    for _ in range(_MAX_EXPANSIONS):
        use = next((match for match in uses.finditer(code, position) if match[1]), None)
        if use is None or len(code) > _MAX_LENGTH:
            break
        definition = macros[use[1]]
        parameters = re.match(r"\w+\(([^)]*)\)", definition.argument)
        end = _end_of_arguments(code, use.end()) if parameters else use.end()
        if end is None:
            position = use.end()
            continue
        arguments = split_items(code[use.end() : end].strip()[1:-1])
        names = split_items(parameters[1]) if parameters else []
        body = _substituted(definition.macro[1], names, arguments)
        code, position = code[: use.start()] + body + code[end:], use.start()
    return Source(code)


def _end_of_arguments(code: str, start: int) -> int | None:
    depth = 0
    for token in _PARENTHESIS.finditer(code, start) if code[start:].lstrip()[:1] == "(" else ():
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0:
            return token.end()
    return None


def _substituted(body: str, names: list[str], arguments: list[str]) -> str:
    values = dict(zip(names, arguments, strict=False))
    if names[-1:] == ["..."]:
        values["__VA_ARGS__"] = ", ".join(arguments[len(names) - 1 :])

    def replacement(token: re.Match[str]) -> str:
        if token[2] not in values:
            return "" if token[0].strip() == "##" else token[0]
        return '"' + values[token[2]].replace('"', '\\"') + '"' if token[1] else values[token[2]]

    if not values.get("__VA_ARGS__"):
        body = re.sub(r",\s*##\s*__VA_ARGS__", "", body)
    return re.sub(r'"(?:\\.|[^"\\])*"|\s*##\s*|(#\s*)?(\w+)', replacement, body)
