"""The functions that a file declares, defines or instantiates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from build_tools._cxx.source import Source
from build_tools._cxx.syntax import Node, child, find, name_of, parse, pieces, text, tree

_NOT_THE_TYPE = r'\b(static|inline|extern|constexpr|virtual)\b|"C"|\[\[[^]]*\]\]|(\w+::)+$'
_LONGEST_TYPE = 500
_WRAPPERS = ("pointer_declarator", "reference_declarator", "init_declarator")
_REFERENCES = ("_specifier", "namespace_alias_definition", "using_declaration")  # with no body
_DEFINE_NOTHING = {"namespace_definition", "using_declaration", "alias_declaration"}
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
    before, _, after = text(node).partition(text(declarator))
    head = before + text(child(declarator, "declarator"))
    result = re.sub(_NOT_THE_TYPE, "", head[: head.rfind(name_of(declarator))][-_LONGEST_TYPE:])
    # After a macro, the parser takes a constructor's body for an initial value or a bit field.
    has_body = node.type == "function_definition" or after.lstrip().startswith(("{", ":"))
    is_definition = has_body or before.startswith("template")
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
            elif not body and node.type.endswith(_REFERENCES):
                continue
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
    """The code without its explicit instantiations, which define no name.

    None if it has none, or has anything else but namespaces, `using` and includes at its top.
    """
    directives = source.directives
    has_only_includes = all(d.keyword == "include" and d.argument[-1:] in '">' for d in directives)
    if not (directives and has_only_includes and any(source.names(r"template\s+\w"))):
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
    if frame.has_error or kinds - _DEFINE_NOTHING:
        return None
    return None if rest == text(root) else " ".join(f"{top} {rest}".split())
