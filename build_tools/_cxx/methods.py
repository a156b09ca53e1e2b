"""The methods that code calls on values of one class, as far as its declarations tell."""

from collections.abc import Iterator

from build_tools._cxx.source import Source
from build_tools._cxx.syntax import child, find, name_of, text, tree

_DECLARATIONS = ("declaration", "field_declaration", "for_range_loop")
_PARAMETERS = ("parameter_declaration", "optional_parameter_declaration")


def method_calls(source: Source, kind: str) -> Iterator[tuple[int, str]]:
    """The line and name of each. A variable has the type of its nearest declaration above."""
    is_of_kind: dict[str, bool] = {}
    root = tree(source, macro_bodies=True)
    for node in find(root, "field_expression", *_DECLARATIONS, *_PARAMETERS):
        for declarator in node.children_by_field_name("declarator"):
            is_of_kind[name_of(declarator)] = name_of(child(node, "type")) == kind
        field, is_access = child(node, "field"), text(child(node, "operator")) == "."
        is_called = node.parent and node == child(node.parent, "function")
        if is_access and field and is_called and is_of_kind.get(text(child(node, "argument"))):
            yield field.start_point.row + 1, name_of(field)
