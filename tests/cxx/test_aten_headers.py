"""The reader of torch's operator headers, against torch's own schema parser and dispatcher."""

from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from build_tools._cxx.aten_headers import aten_functions, parse_schema

INCLUDE = Path(torch.__path__[0], "include")
_TYPES = {
    "Tensor": [""],
    "Tensor?": ["", "=None"],
    "Tensor(a!)": [""],
    "Tensor(b -> *)": [""],
    "Tensor(c!)[]": [""],
    "SymInt[2]": ["", "=[0,1]", "=[1, 2]"],
    "str": ["", '="a, (b) = c"', "='*'"],
}
_ARGUMENTS = st.sampled_from([(t, d) for t, defaults in _TYPES.items() for d in defaults])


def _written_and_returned(schema):
    written = [a for a in schema.arguments if a.alias_info and a.alias_info.is_write]
    results = [r for r in schema.returns if r.alias_info and r.alias_info.is_write]
    return tuple(
        a.name for r in results for a in written if a.alias_info.after_set == r.alias_info.after_set
    )


def _assert_read_as_by_torch(text):
    ours, theirs = parse_schema(text), torch._C.parse_schema(text)
    assert (f"aten::{ours.name}", ours.overload) == (theirs.name, theirs.overload_name)
    assert ours.arguments == tuple(argument.name for argument in theirs.arguments)
    assert ours.returned == _written_and_returned(theirs)


@given(
    st.lists(_ARGUMENTS, max_size=6, unique_by=lambda pair: pair[0]), st.sampled_from(["", ".x"])
)
def test_any_schema(arguments, overload):
    listed = ", ".join(f"{kind} a{i}{default}" for i, (kind, default) in enumerate(arguments))
    result = "Tensor(a!)" if "Tensor(a!)" in listed else "(Tensor, int)"
    _assert_read_as_by_torch(f"aten::f{overload}({'*, ' if arguments else ''}{listed}) -> {result}")


def test_every_operator_of_the_installed_torch_is_found():
    headers = [*INCLUDE.glob("ATen/ops/*.h"), INCLUDE / "ATen/core/TensorBody.h"]
    found = {f.schema for path in headers for f in aten_functions(path.read_text())}
    for schema in found:
        _assert_read_as_by_torch(schema.text)
    listed = (INCLUDE / "ATen/RegistrationDeclarations.h").read_text()
    assert len(found) == listed.count('{"schema": "aten::')


def test_other_text_is_refused():
    with pytest.raises(ValueError, match="not the schema of an ATen operator"):
        parse_schema("prim::f(")
