"""`m.def` through the bridge against `m.def` through pybind11."""

import ctypes
import gc
import weakref

import pytest
import torch

from helpers.differential import summary

X = torch.arange(6.0).view(2, 3)

CALLS = [
    ("echo_int", (-(2**31),), {}),
    ("echo_int64", (2**63 - 1,), {}),
    ("echo_uint32", (2**32 - 1,), {}),
    ("echo_size", (2**40,), {}),
    ("echo_float", (0.1,), {}),
    ("echo_float", (3,), {}),
    ("echo_double", (float("-inf"),), {}),
    ("echo_bool", (True,), {}),
    ("echo_bool", (False,), {}),
    ("echo_string", ("naïve\0text",), {}),
    ("echo_tensor", (X,), {}),
    ("echo_device", (torch.device("cuda:2"),), {}),
    ("echo_device", (torch.device("cpu"),), {}),
    ("echo_dtype", (torch.bfloat16,), {}),
    ("echo_optional_int", (None,), {}),
    ("echo_optional_int", (0,), {}),
    ("echo_ints", ((1, -2),), {}),
    ("echo_ints", ([],), {}),
    ("echo_floats", ([0.5, 2.0],), {}),
    ("echo_bools", ([True, False],), {}),
    ("echo_strings", (["a", ""],), {}),
    ("echo_tensors", ([X, X.t()],), {}),
    ("echo_optional_tensors", ([X, None],), {}),
    ("echo_shape", (X.shape,), {}),
    ("echo_array", ((1, 2),), {}),
    ("echo_tuple", ((1, 2, 3), [0.5, 1]), {}),
    ("dtype_of", (X.bfloat16(),), {}),
    ("described", (X,), {}),
    ("wrapped", (), {"n": 3}),
    ("length", ("four",), {}),
    ("pair", (1,), {}),
    ("nothing", (), {}),
    ("mixed", (X, 3, 0.5), {}),
    ("twice", (4,), {}),
    ("twice", ("ab",), {}),
    ("several", (X,), {}),
    ("several", (), {"cache": X, "x": X}),
    ("defaults", (), {}),
    ("name", (), {"in": 1, "größe": 2.5}),
    ("lambda", (3,), {"b": 1}),
    ("odd_defaults", (), {"b": 1}),
    ("echo_size", (2**64 - 1,), {}),
    ("defaults", (1, 2.5), {"bias": X, "dims": [7], "late": 2.0}),
]

BAD_CALLS = [
    ("mixed", (X, 2**40, 1.0)),
    ("echo_int", (2**31,)),
    ("echo_int", (1.5,)),
    ("echo_int64", (2**63,)),
    ("echo_uint32", (-1,)),
    ("echo_size", (-1,)),
    ("echo_ints", ([1, 2**40],)),
    ("echo_optional_int", (2**40,)),
    ("echo_tensor", (None,)),
    ("echo_tensor", ()),
    ("echo_array", ([1, 2, 3],)),
    ("echo_tuple", ((1, 2), (1, 2))),
    ("twice", (X,)),
    ("defaults", (1, 1.0, True, "", None, [], 2.0)),
]


@pytest.mark.parametrize(("name", "arguments", "keywords"), CALLS)
def test_call(bridged, real, name, arguments, keywords):
    ours, theirs = (getattr(module, name)(*arguments, **keywords) for module in (bridged, real))
    assert summary(ours) == summary(theirs)


@pytest.mark.parametrize(("name", "arguments"), BAD_CALLS)
def test_bad_call_raises_as_with_pybind(bridged, real, name, arguments):
    with pytest.raises(TypeError):
        getattr(real, name)(*arguments)
    with pytest.raises(TypeError, match=name) as raised:
        getattr(bridged, name)(*arguments)
    assert isinstance(raised.value, RuntimeError)


def test_int_out_of_range_names_the_argument(bridged):
    with pytest.raises(RuntimeError, match=r"argument 1 \(count\) is 1099511627776, outside"):
        bridged.defaults(2**40)


def test_attributes_and_docs(bridged, real):
    constants = {"ANSWER", "NAME", "LETTER", "LARGE", "FROM_ENVIRONMENT"}
    for name in (*constants, "__doc__"):
        assert getattr(bridged, name) == getattr(real, name)
    assert bridged.echo_int.__doc__ == "Returns its argument."
    bound = {op["name"] for op in bridged.__kernel_wheels__["operators"] if op["bridged"]}
    assert bound | constants == {name for name in dir(real) if not name.startswith("_")}
    assert bound < set(bridged.__all__)


def test_warning_is_shown(bridged, capfd, recwarn):
    bridged.warn()
    assert "careful 1" in capfd.readouterr().err + "".join(str(w.message) for w in recwarn)


def test_schema_has_names_defaults_and_aliases(bridged):
    assert str(torch.ops.kw_bridged_probe.several.default._schema) == (
        "kw_bridged_probe::several(Tensor(a) x, Tensor(b)? cache=None) "
        "-> (Tensor(a), Tensor(b)?, int)"
    )


def test_meta_tensor_alone_never_reaches_the_kernel(bridged):
    with pytest.raises(NotImplementedError, match="no fake implementation"):
        bridged.echo_tensor(torch.empty(2, device="meta"))


def test_meta_tensor_beside_a_real_one_reaches_the_kernel(bridged, real):
    """Some forks pass one for an argument that is absent."""
    given = [torch.empty(2, device="meta"), torch.ones(2)]
    ours, theirs = ([x.device for x in m.echo_tensors(given)] for m in (bridged, real))
    assert ours == theirs


def test_failed_call_releases_its_tensors(bridged):
    x = torch.ones(2)
    alive = weakref.ref(x)
    with pytest.raises(RuntimeError):
        bridged.defaults(2**40, bias=x)
    with pytest.raises(RuntimeError):
        bridged.text_case("error", x)
    assert x._use_count() == 1
    del x
    gc.collect()
    assert alive() is None


def test_uncaught_exceptions_stays_zero_after_an_error(bridged):
    with pytest.raises(RuntimeError):
        bridged.text_case("error", X)
    assert ctypes.CDLL("libstdc++.so.6")._ZSt19uncaught_exceptionsv() == 0
