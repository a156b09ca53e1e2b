"""Syntax trees from tree-sitter. Its CUDA grammar is its C++ grammar plus CUDA's extensions."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from build_tools._cxx.source import Source

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_BRACED_DEFAULT = re.compile(r"=(?=\s*\{[^{};]*\}\s*[,)])")


@functools.cache
def _grammar() -> Language:
    import tree_sitter_cuda
    from tree_sitter import Language

    return Language(tree_sitter_cuda.language())


def parse(code: str) -> Node:
    from tree_sitter import Parser  # only now, since a build with no change parses nothing

    return Parser(_grammar()).parse(code.replace("\r", "\n").encode(errors="replace")).root_node


def tree(source: Source, *, macro_bodies: bool = False) -> Node:
    """With all branches of each `#if`. Directives are left out, since they may stand anywhere."""
    parts, position = [], 0
    for directive in source.directives:
        body = directive.macro[1] if macro_bodies and directive.keyword == "define" else ""
        lines = source.code.count("\r", directive.start, directive.end) - body.count("\r")
        parts += [source.code[position : directive.start], "\r" * lines, body and f"{body};"]
        position = directive.end
    # The grammar does not know a default argument in braces, unless a type name comes first.
    return parse(_BRACED_DEFAULT.sub("=_", "".join(parts) + source.code[position:]))


def find(root: Node, *types: str) -> Iterator[Node]:
    """The nodes of these types in source order, at any depth."""
    waiting = [root]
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
        node = child(node, "declarator") or parts[-1]
    return text(node) if node and node.type.endswith("identifier") else ""
