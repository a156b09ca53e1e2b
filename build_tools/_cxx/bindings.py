"""Reads operators and their signatures from `m.def` calls, without compiling."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from build_tools._cxx.declarations import Declaration, functions, signature, tidy
from build_tools._cxx.source import Source
from build_tools._cxx.syntax import Node, child, find, name_of, pieces, text, tree

_KEYWORD = re.compile(r'[\w:]*\barg(_v)?\s*\(|"\w+"_a')


@dataclass(frozen=True)
class Binding:
    signature: str
    parameters: tuple[str, ...] | None = None  # their C++ names, if each has one
    keywords: tuple[str, ...] = ()  # from py::arg


def read_bindings(sources: Mapping[str, Source]) -> dict[str, list[Binding]]:
    """Each bound name with its overloads."""
    declared_in = functools.cache(lambda source: list(functions(source)))

    def declaration(target: Node, first: Source) -> Declaration | None:
        if closure := next(find(target, "lambda_expression"), None):
            return signature(child(closure, "declarator") or closure)
        name, found = name_of(target), None
        for source in (s for s in (first, *sources.values()) if name and s.mentions(name)):
            for found in (f for f in declared_in(source) if f.name == name and f.result):
                if all(parameter for _, parameter in found.parameters):
                    return found
        return found

    bindings: dict[str, list[Binding]] = {}
    for source in sources.values():
        for first, *others in _def_calls(source):
            name = _string(first)
            if "(" in name:  # a schema
                name, binding = name.partition("(")[0].strip(), Binding(" ".join(name.split()))
            elif name and others:
                binding = _binding(name, declaration(others[0], source), others[1:])
            else:
                continue
            if binding not in bindings.setdefault(name, []):
                bindings[name].append(binding)
    return bindings


def _def_calls(source: Source) -> Iterator[list[Node]]:
    """The arguments of each call. Only a file that seems to have one is parsed."""
    has_any = "def" in source.text and re.search(r"[.>]\s*def\b", source.code)
    for call in find(pieces(tree(source)), "call_expression") if has_any else ():
        arguments = child(call, "arguments")
        if text(child(call, "function", "field")) == "def" and arguments:
            yield arguments.named_children or [arguments]


def _binding(name: str, function: Declaration | None, options: Sequence[Node]) -> Binding:
    named = [option for option in options if _KEYWORD.match(text(option))]
    keywords = tuple(_string(next(find(option, "string_literal"), option)) for option in named)
    if function is None:
        return Binding(f"{name}({', '.join(keywords) or '...'})", None, keywords)
    shown = [f"{kind} {parameter}".strip() for kind, parameter in function.parameters]
    for index, option in enumerate(named[: len(shown)]):
        default = f" = {tidy(text(value))}" if (value := child(option, "right")) else ""
        shown[index] = f"{function.parameters[index][0]} {keywords[index]}{default}"
    names = tuple(parameter for _, parameter in function.parameters)
    returns = f" -> {function.result}" if function.result else ""
    return Binding(f"{name}({', '.join(shown)}){returns}", names if all(names) else None, keywords)


def _string(node: Node) -> str:
    return "".join(map(text, find(node, "string_content", "raw_string_content", "escape_sequence")))
