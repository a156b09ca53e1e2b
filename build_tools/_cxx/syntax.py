"""Syntax trees from tree-sitter. Its CUDA grammar extends its C++ grammar, so it reads both."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from build_tools._cxx.source import Source

if TYPE_CHECKING:
    from tree_sitter import Node as Node
else:
    Node = type("Node", (), {})  # for annotations; only `parse` imports tree-sitter

_UNKNOWN_ATTRIBUTE = re.compile(r'__[a-z_]+__\([^()"\r\n]*\)')  # such as `__cluster_dims__(2)`
# The grammar does not know a default argument in braces, unless a type name comes first.
_BRACED_DEFAULT = re.compile(r"=(?=\s*\{[^{};]*\}\s*[,)])")


def parse(code: str) -> Node:
    import tree_sitter_cuda  # not at the top, since a build with no change parses nothing
    from tree_sitter import Language, Parser

    parser = Parser(Language(tree_sitter_cuda.language()))
    return parser.parse(code.replace("\r", "\n").encode(errors="replace")).root_node


def tree(source: Source, *, macro_bodies: bool = False) -> Node:
    """With all branches of each `#if`. Directives are left out, since they may stand anywhere."""
    parts, position = [], 0
    for directive in source.directives:
        body = directive.macro[1] if macro_bodies and directive.keyword == "define" else ""
        lines = source.code.count("\r", directive.start, directive.end) - body.count("\r")
        parts += [source.code[position : directive.start], "\r" * lines, body and f"{body};"]
        position = directive.end
    code = _UNKNOWN_ATTRIBUTE.sub("", "".join(parts) + source.code[position:])
    return parse(_BRACED_DEFAULT.sub("=_", code))


def pieces(root: Node) -> Iterator[Node]:
    """The tree, or its functions one by one if it has an error.

    One odd macro can confuse the parser for the rest of a file, and hide the function around it.
    """
    if not root.has_error:
        yield root
        return
    for code in re.split(r"(?<=\n\})(?!\s*[),])", text(root)):
        yield (piece := parse(code))
        if piece.has_error and (body := re.search(r"\)\s*\{", code)):
            yield parse(code[: body.end()] + "}")


def find(roots: Node | Iterable[Node], *types: str) -> Iterator[Node]:
    """The nodes of these types in source order, at any depth."""
    waiting = [*roots][::-1] if isinstance(roots, Iterable) else [roots]
    while waiting:
        node = waiting.pop()
        if node.type in types:
            yield node
        waiting += reversed(node.named_children)


def child(node: Node | None, *fields: str) -> Node | None:
    for field in fields:
        node = node and node.child_by_field_name(field)
    return node


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def name_of(node: Node | None) -> str:
    """The `f` of `a::f<1>`, `x.f`, `*f[2]`, `&f` and `cast<T>(f)`."""
    while node and node.named_children and node.type != "operator_name":
        parts = [part for part in node.named_children if part.type != "template_argument_list"]
        node = child(node, "declarator") or (parts[-1] if parts else None)
    return text(node) if node and node.type.endswith("identifier") else ""
