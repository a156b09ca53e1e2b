"""TORCH_LIBRARY through the bridge against the same blocks in real torch."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from build_tools import BuildError
from build_tools._build.link.registrations import declared_schemas, slot_types

from helpers.differential import summary

X = torch.arange(6.0).view(2, 3)


@pytest.fixture
def both(bridged, real):
    return torch.ops.bridged_probe, torch.ops.real_probe


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("scaled", (X,), {}),
        ("scaled", (X, 3), {"bias": X}),
        ("scaled", (X, "ab"), {}),
        ("doubled", (X,), {}),
        ("inferred", (X, 0.5, None), {}),
        ("inferred_pair", (4,), {}),
        ("shaped", ([X, X], [3, 4], torch.int8), {}),
    ],
)
def test_call_and_schema(both, name, arguments, keywords):
    seen = []
    for space in both:
        fresh = [a.clone() if torch.is_tensor(a) else a for a in arguments]
        packet = getattr(space, name)
        overloads = [getattr(packet, overload) for overload in sorted(packet.overloads())]
        schemas = [str(overload._schema).partition("::")[2] for overload in overloads]
        tags = [overload.tags for overload in overloads]
        seen.append((summary(packet(*fresh, **keywords)), summary(fresh), schemas, tags))
    assert seen[0] == seen[1]


def test_kernels_keep_their_dispatch_keys(both):
    for space in both:
        assert space.scaled(X.to("meta")).is_meta
        with pytest.raises(NotImplementedError, match="CPU"):
            space.only_on_cuda(X)


def test_autograd_sees_through_a_function_without_a_key(both):
    for space in both:
        x = X.clone().requires_grad_()
        space.inferred(x, 3.0, None).sum().backward()
        assert x.grad.unique().tolist() == [3.0]


def test_type_check_raises_a_type_error(both):
    for space in both:
        with pytest.raises(TypeError, match="no"):
            space.rejects_type(X)


def test_register_operators(both):
    assert torch.equal(torch.ops.bridged_probe_old.negated(X), torch.ops.real_probe_old.negated(X))


def test_the_fork_s_python_may_still_register_a_fake(both):
    with torch.library._scoped_library("bridged_probe", "FRAGMENT") as library:
        torch.library.register_fake("bridged_probe::doubled", lambda x: x, lib=library)
        assert both[0].doubled(X.to("meta")).shape == X.shape


def described(schema, takes, gives=()):
    function = {"name": "f", "arguments": [{"type": kind} for kind in takes], "results": gives}
    return {
        "definitions": [{"namespace": "n", "schema": schema, "tags": []}],
        "kernels": [{"namespace": "n", "function": function}],
    }


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("f(Tensor x) -> ()", r"takes \(int\)"),
        ("f(int? x) -> ()", r"takes \(int\)"),
        ("f(int x) -> Tensor", r"returns \(\)"),
        ("f(int x", "not a schema"),
    ],
)
def test_a_schema_that_its_function_would_misread_fails_the_build(schema, cause):
    with pytest.raises(BuildError, match=cause):
        list(declared_schemas(described(schema, ["int"])))


SPELLINGS = {
    "Tensor {}": "Tensor",
    "Tensor! {}": "Tensor",
    "Tensor(a! -> *) {}": "Tensor",
    "Tensor(b!)? {}": "Tensor?",
    "Tensor?[] {}": "Tensor?[]",
    "Tensor !{}": "Tensor",
    "SymInt[2] {}": "int[]",
    "int[]? {}": "int[]?",
    "float  {}": "float",
}


@given(st.lists(st.sampled_from(list(SPELLINGS))), st.sampled_from(["", 'str s="a, b) -> c"']))
def test_slots_are_read_from_any_schema_that_torch_reads(items, last):
    written = [item.format(f"x{index}") for index, item in enumerate(items)]
    schema = f"f({', '.join([*written, *['*', last] * bool(last)])}) -> (Tensor out, int)"
    torch._C.parse_schema(schema)
    expected = [SPELLINGS[item] for item in items] + ["str"] * bool(last)
    assert slot_types(schema) == (expected, ["Tensor", "int"])
