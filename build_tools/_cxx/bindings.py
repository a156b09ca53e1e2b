"""Reads operators and their signatures from `m.def` calls, without compiling."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from build_tools._cxx.declarations import Declaration, as_function, functions, signature, tidy
from build_tools._cxx.macros import expanded
from build_tools._cxx.source import Directive, Source
from build_tools._cxx.syntax import Node, child, find, name_of, pieces, text, tree

BINDING_BLOCK = r"PYBIND11_MODULE\b|(STABLE_)?TORCH_LIBRARY(?!_IMPL)"
_DEF = re.compile(r"[.>]\s*def\b")
_KEYWORD = re.compile(r'[\w:]*\barg(_v)?\s*\(|"\w+"_a')


@dataclass(frozen=True)
class Binding:
    signature: str
    parameters: tuple[str, ...] | None = None  # their C++ names, if each has one
    keywords: tuple[str, ...] = ()  # from py::arg
    is_reached: bool = field(default=True, compare=False)  # False if nothing calls its function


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

    @functools.cache
    def is_called(name: str) -> bool:
        users = [source for source in sources.values() if source.mentions(name)]
        declared = sum(f.name == name for source in users for f in set(declared_in(source)))
        return sum(len(re.findall(rf"\b{name}\b", source.code)) for source in users) > declared

    bindings: dict[str, list[Binding]] = {}
    for source in _with_macros_expanded(sources.values()):
        for first, *others in _def_calls(source):
            name = _string(first)
            if "(" in name:  # a schema
                name, binding = name.partition("(")[0].strip(), Binding(" ".join(name.split()))
            elif name and others:
                binding = _binding(name, declaration(others[0], source), others[1:])
            else:
                continue
            if (owner := _function_around(first)) and not is_called(owner):
                binding = replace(binding, is_reached=False)
            if binding not in bindings.setdefault(name, []):
                bindings[name].append(binding)
    return bindings


def has_def_calls(source: Source) -> bool:
    return "def" in source.text and _DEF.search(source.code) is not None


def has_unnamed_bindings(sources: Collection[Source]) -> bool:
    """Whether some operator's name is computed, so that only the built library can tell it."""
    calls = (call for source in _with_macros_expanded(sources) for call in _def_calls(source))
    return any(not _string(first) for first, *_ in calls)


def _with_macros_expanded(sources: Collection[Source]) -> Iterator[Source]:
    """Expands the macros that bind operators, and the macros that use those."""
    binding: dict[str, Directive] = {}
    pattern = _DEF
    while True:
        users = (source for source in sources if pattern.search(source.text))
        defined = (d for source in users for d in source.directives if d.keyword == "define")
        found = {d.macro[0]: d for d in defined if d.macro[0] and pattern.search(d.macro[1])}
        if not found.keys() - binding.keys():
            break
        binding |= found
        pattern = re.compile(rf"\b({'|'.join(binding)})\b")
    return (expanded(s, binding) if binding and pattern.search(s.text) else s for s in sources)


def _function_around(node: Node | None) -> str | None:
    """None in a block such as PYBIND11_MODULE, which has no result type."""
    while node and node.type != "function_definition":
        node = node.parent
    function = node and as_function(node)
    return function.name if function and function.result else None


def _def_calls(source: Source) -> Iterator[list[Node]]:
    """The arguments of each call. Only a file that seems to have one is parsed."""
    for call in find(pieces(tree(source)), "call_expression") if has_def_calls(source) else ():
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
