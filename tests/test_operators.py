"""Schemas written from descriptions, and read back by torch's own parser."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from build_tools import BuildError, InputError
from build_tools._build.operators import make_operators


def argument(kind, name="", **default):
    return {"type": kind, "name": name, "keyword_only": False, **default}


def schema(workspace, arguments, results=(), /, **settings):
    workspace.recipe(operators={"f": settings})
    function = {"name": "f", "doc": "", "arguments": arguments, "results": results}
    [operator] = make_operators(workspace.load(), {"operators": [function], "schemas": []})
    return torch._C.parse_schema(operator.schema)


DEFAULTS = st.one_of(
    st.tuples(st.just("int"), st.integers(-(2**63), 2**63 - 1)),
    st.tuples(st.just("float"), st.floats()),
    st.tuples(st.just("bool?"), st.booleans() | st.none()),
    st.tuples(st.just("str"), st.text(st.characters(max_codepoint=130))),
    st.tuples(st.just("int[]"), st.lists(st.integers(-9, 9))),
    st.tuples(st.just("float[]"), st.lists(st.floats(-9, 9))),
)


@given(DEFAULTS)
def test_default_is_kept_exactly_or_refused(workspace, default):
    kind, value = default
    try:
        parsed = schema(workspace, [argument(kind, "x", default=value)])
    except BuildError:
        assert kind in ("float", "float[]", "str")
    else:
        assert parsed.arguments[0].default_value == value


def test_marks_on_lists_and_optionals(workspace):
    arguments = [argument("Tensor[]"), argument("Tensor?"), argument("Tensor")]
    settings = {"mutates": ["arg0", "arg1"], "aliases": {"0": "arg1"}}
    assert str(schema(workspace, arguments, ["Tensor"], **settings)) == (
        "f(Tensor(a!)[] arg0, Tensor(b!)? arg1, Tensor arg2) -> Tensor(b!)"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arguments": ["a"]}, "1 names for 2 arguments"),
        ({"arguments": ["a", "a"]}, "same name"),
        ({"arguments": ["out", "n"], "mutates": ["otu"]}, "Did you mean 'out'"),
        ({"mutates": ["arg1"]}, "no tensor argument 'arg1'"),
        ({"aliases": {"1": "arg0"}}, "result 1"),
    ],
)
def test_recipe_that_contradicts_the_signature(workspace, settings, message):
    with pytest.raises(InputError, match=message):
        schema(workspace, [argument("Tensor"), argument("int")], ["Tensor"], **settings)


def test_signatures_that_a_schema_cannot_express(workspace):
    with pytest.raises(BuildError, match="without a default follows"):
        schema(workspace, [argument("int", "a", default=1), argument("int", "b")])
    with pytest.raises(BuildError, match="'lambda' cannot be a name"):
        schema(workspace, [argument("float", "lambda")])
