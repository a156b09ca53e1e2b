"""Schemas written from descriptions, and read back by torch's own parser."""

import keyword

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from build_tools import BuildError, InputError
from build_tools._build.link.operators import make_operators


def argument(kind, name="", **default):
    return {"type": kind, "name": name, "keyword_only": False, **default}


def schema(workspace, arguments, results=(), /, **settings):
    workspace.recipe(operators={"f": settings})
    function = {"name": "f", "doc": "", "arguments": arguments, "results": results}
    [operator] = make_operators(workspace.load(), {"operators": [function], "schemas": []})
    return torch._C.parse_schema(operator["schema"])


DEFAULTS = st.one_of(
    st.tuples(st.just("int"), st.integers(-(2**63), 2**63 - 1)),
    st.tuples(st.just("float"), st.floats()),
    st.tuples(st.just("bool?"), st.booleans() | st.none()),
    st.tuples(st.just("str"), st.text(st.characters(max_codepoint=130))),
    st.tuples(st.just("int[]"), st.lists(st.integers(-9, 9))),
    st.tuples(st.just("float[]"), st.lists(st.floats(-9, 9))),
)


@given(DEFAULTS)
def test_default_is_kept_exactly_or_left_to_the_module(workspace, default):
    kind, value = default
    [parsed] = schema(workspace, [argument(kind, "x", default=value)]).arguments
    if parsed.has_default_value():
        assert parsed.default_value == value
    else:
        assert kind in ("float", "float[]", "str")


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


def test_default_before_a_required_argument_is_left_to_the_module(workspace):
    arguments = [
        argument("int", "a", default=1),
        argument("int", "b"),
        argument("int", "c", default=2),
    ]
    assert str(schema(workspace, arguments)) == "f(int a, int b, int c=2) -> ()"


NAMES = st.sampled_from([*keyword.kwlist, "NoneType", "in_", "name", "__x__"]) | st.text(min_size=1)


@given(st.lists(NAMES, min_size=1, max_size=4, unique=True))
def test_any_name_gets_one_that_torch_reads(workspace, names):
    workspace.recipe()
    arguments = [argument("int", name) for name in names]
    functions = [{"name": n, "doc": "", "arguments": arguments, "results": []} for n in names]
    operators = make_operators(workspace.load(), {"operators": functions, "schemas": []})
    parsed = [torch._C.parse_schema(operator["schema"]) for operator in operators]
    assert [operator["name"] for operator in operators] == names
    assert len({item.name for item in parsed} - {"name", "__x__"}) == len(names)
    assert len({given.name for given in parsed[0].arguments}) == len(names)


def test_torch_library_operator_that_python_could_not_reach_is_refused(workspace):
    workspace.recipe()
    with pytest.raises(BuildError, match="called name"):
        make_operators(workspace.load(), {"operators": [], "schemas": ["n::name() -> ()"]})
