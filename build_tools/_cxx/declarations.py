"""The functions that a file declares, defines or instantiates."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from build_tools._cxx.source import Source
from build_tools._cxx.syntax import child, find, name_of, parse, pieces, text, tree

if TYPE_CHECKING:
    from tree_sitter import Node

_NOT_THE_TYPE = re.compile(
    r'\b(static|inline|extern|constexpr|virtual)\b|"C"|\[\[[^]]*\]\]|(\w+::)+$'
)
_WRAPPERS = ("pointer_declarator", "reference_declarator", "init_declarator")
_OWNERS = ("declaration", "field_declaration", "function_definition", "template_instantiation")


@dataclass(frozen=True)
class Declaration:
    name: str
    result: str
    parameters: tuple[tuple[str, str], ...]  # each with its type, and its name or ""
    is_definition: bool


def functions(source: Source, *, macro_bodies: bool = False) -> Iterator[Declaration]:
    """A function may be listed more than once."""
    for node in find(pieces(tree(source, macro_bodies=macro_bodies)), *_OWNERS):
        if function := as_function(node):
            yield function


def as_function(node: Node) -> Declaration | None:
    """None if the node declares something else."""
    declarator = child(node, "declarator")
    while declarator and declarator.type in _WRAPPERS:
        declarator = child(declarator, "declarator") or declarator.named_children[-1]
    if not declarator or declarator.type != "function_declarator":
        return None
    # From the text, since a macro before the type makes the parser take the macro for the type.
    head = text(node).partition(text(declarator))[0] + text(child(declarator, "declarator"))
    result = _NOT_THE_TYPE.sub("", head[: head.rfind(name_of(declarator))])
    # After a macro, the parser takes a constructor's body for an initial value or a bit field.
    has_body = text(node).partition(text(declarator))[2].lstrip().startswith(("{", ":"))
    is_definition = has_body or (node.type in _OWNERS[2:] and not head.startswith("extern templ"))
    return signature(declarator, result, is_definition)


def signature(declarator: Node, result: str = "", is_definition: bool = True) -> Declaration:
    """Of a function or a lambda."""
    parameters = []
    for parameter in (child(declarator, "parameters") or declarator).named_children:
        name, kind = name_of(child(parameter, "declarator")), text(parameter).partition("=")[0]
        parameters.append((tidy("".join(kind.rsplit(name, 1)) if name else kind), name))
    if declarator.children[-1].type == "trailing_return_type":
        result = text(declarator.children[-1]).removeprefix("->")
    taken = () if parameters == [("void", "")] else tuple(parameters)
    return Declaration(name_of(declarator), tidy(result), taken, is_definition)


def public_names(source: Source, hidden: tuple[str, ...] = ()) -> dict[str, tuple[str, ...]]:
    """The public methods of each class, and under "" all else, except in `hidden` namespaces."""
    found: dict[str, dict[str, None]] = {}
    scopes = [("", True, tree(source))]
    for owner, is_public, scope in scopes:
        for node in scope.named_children:
            while node.type == "template_declaration":
                node = node.named_children[-1]
            name, body = name_of(child(node, "name") or node), child(node, "body")
            if node.type == "access_specifier":
                is_public = text(node) == "public"
            elif node.type == "namespace_definition":
                if body and not text(child(node, "name")).startswith(hidden):
                    scopes.append(("", True, body))
            elif not body and node.type.endswith(
                ("_specifier", "_definition", "using_declaration")
            ):
                continue  # it only refers to something declared elsewhere
            elif is_public and name not in ("", owner) and (not owner or as_function(node)):
                found.setdefault(owner, {})[name] = None
                if body and body.type == "field_declaration_list":
                    scopes.append((name, node.type != "class_specifier", body))
    return {owner: tuple(names) for owner, names in found.items()}


def tidy(code: str) -> str:
    """Spaced in one way, so that a change of layout is no change of signature."""
    tight = re.sub(r" ?([<>,&*(){}]|::) ?", r"\1", " ".join(code.split()))
    return re.sub(r"([,&*>])(?=\w)", r"\1 ", tight)


def without_instantiations(source: Source) -> str | None:
    """The code less its explicit instantiations, which define no name.

    None unless it has some, and otherwise only namespaces, `using`, and includes at its top.
    """
    directives = source.directives if any(source.names(r"template\s+\w")) else []
    if not directives or any(
        d.keyword != "include" or d.argument[-1:] not in '">' for d in directives
    ):
        return None
    root, top = tree(source), source.code[: directives[-1].end]
    if any(node.start_point.row < top.count("\n") for node in root.children[:1]):
        return None
    rest = text(root)
    for instantiation in map(text, find(root, "template_instantiation")):
        if instantiation.startswith("template") and instantiation.count(";") == 1:
            rest = rest.replace(instantiation, "", 1)
    frame = parse(rest)
    scopes = find(frame, "translation_unit", "declaration_list")
    kinds = {node.type for scope in scopes for node in scope.named_children}
    is_plain = kinds <= {"namespace_definition", "using_declaration", "alias_declaration"}
    return (
        " ".join(f"{top} {rest}".split())
        if is_plain and not frame.has_error and rest != text(root)
        else None
    )
