"""The methods that code calls on values of one class, as far as its declarations tell."""

from collections.abc import Collection, Iterator

from build_tools._cxx.source import Source
from build_tools._cxx.syntax import child, find, name_of, text, tree

_DECLARATIONS = ("declaration", "field_declaration", "for_range_loop")
_PARAMETERS = ("parameter_declaration", "optional_parameter_declaration")


def method_calls(
    source: Source, kind: str, makers: Collection[str], namespaces: tuple[str, ...]
) -> Iterator[tuple[int, str]]:
    """The line and name of each. A variable has the type of its nearest declaration above.

    `makers` are the methods, and the functions of `namespaces`, that return that class.
    """
    is_of_kind: dict[str, bool] = {}
    root = tree(source, macro_bodies=True)
    for node in find(root, "field_expression", *_DECLARATIONS, *_PARAMETERS):
        for declarator in node.children_by_field_name("declarator"):
            declared, made_by = child(node, "type"), child(declarator, "value", "function")
            is_made = text(made_by).rpartition("::")[0] in namespaces and name_of(made_by) in makers
            type_name = kind if is_made and text(declared) == "auto" else name_of(declared)
            is_of_kind[name_of(declarator)] = type_name == kind
        access = node if is_of_kind.get(text(child(node, "argument"))) else None
        while access and text(child(access, "operator")) == "." and (call := access.parent):
            field = child(access, "field")
            if field and access == child(call, "function"):
                yield field.start_point.row + 1, name_of(field)
            access = call.parent if name_of(field) in makers else None
