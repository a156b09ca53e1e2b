"""The methods that code calls on values of one class, as far as its declarations tell."""

from collections.abc import Collection, Iterator

from build_tools._cxx.source import Source
from build_tools._cxx.syntax import child, find, name_of, text, tree

_DECLARATIONS = (
    "declaration",
    "field_declaration",
    "parameter_declaration",
    "optional_parameter_declaration",
    "for_range_loop",
)


def method_calls(
    source: Source, kind: str, makers: Collection[str], namespaces: tuple[str, ...]
) -> Iterator[tuple[int, str]]:
    """The line and name of each. A variable has the type of its nearest declaration above.

    `makers` are the methods, and the functions of `namespaces`, that return that class.
    """
    is_of_kind: dict[str, bool] = {}
    for node in find(tree(source, macro_bodies=True), "field_expression", *_DECLARATIONS):
        for declarator in node.children_by_field_name("declarator"):
            declared, made_by = child(node, "type"), child(declarator, "value", "function")
            is_made = text(made_by).rpartition("::")[0] in namespaces and name_of(made_by) in makers
            is_of_kind[name_of(declarator)] = name_of(declared) == kind or (
                text(declared) == "auto" and is_made
            )
        access = node if is_of_kind.get(text(child(node, "argument"))) else None
        while access and text(child(access, "operator")) == "." and (call := access.parent):
            field = child(access, "field")
            if field and access == child(call, "function"):
                yield field.start_point.row + 1, name_of(field)
            access = call.parent if name_of(field) in makers else None
