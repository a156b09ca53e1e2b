"""The GIL, kept tensors, pickling and what a module computes at import, against pybind's."""

import contextlib
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from helpers.generated_calls import SeesFunctions
from helpers.wheels import run_python

ROUTES = pytest.mark.parametrize(
    "route", [contextlib.nullcontext, SeesFunctions], ids=["direct", "dispatcher"]
)


def in_threads(function, route, calls):
    def call(_):
        with route():
            return function()

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(call, range(calls)))


@ROUTES
@pytest.mark.parametrize("name", ["count_slowly", "count_with_gil_again"])
def test_gil_is_held(bridged, real, route, name):
    for module in (bridged, real):
        before = module.count()
        in_threads(getattr(module, name), route, 100)
        assert module.count() == before + 100


@ROUTES
def test_gil_is_released_where_the_fork_says_so(bridged, real, route):
    for module in (bridged, real):
        assert in_threads(module.meet, route, 2) == [True, True]


@ROUTES
def test_kept_tensor_is_the_same_tensor(bridged, real, route):
    seen = []
    for module in (bridged, real):
        x = torch.ones(2)
        with route():
            module.keep(x)
            x.data = torch.ones(3, 1, dtype=torch.float64)
            tensor, text = module.kept()
        seen.append((tensor is x, text))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("count", [1, 40])
def test_kept_tensor_outlives_the_call_and_is_freed_by_any_thread(bridged, real, count):
    for module in (bridged, real):
        tensors = [torch.full((2,), float(n)) for n in range(count)]
        alive = [weakref.ref(tensor) for tensor in tensors]
        module.keep_last(tensors)
        del tensors
        assert [reference() is not None for reference in alive] == [False] * (count - 1) + [True]
        assert module.kept()[0].tolist() == [count - 1] * 2
        module.drop_in_a_thread()
        assert alive[-1]() is None


def test_only_a_kept_tensor_has_a_reference_after_the_call(bridged, real):
    def counts(module):
        x, y = torch.ones(2), torch.ones(2)
        module.echo_tensors([x, x, y])
        module.keep(y)
        return x._use_count(), y._use_count()

    assert counts(bridged) == counts(real) == (1, 2)


@pytest.mark.parametrize("name", ["echo_int", "twice", "name", "lambda"])
def test_function_is_pickled_by_name(bridged, name):
    assert pickle.loads(pickle.dumps(getattr(bridged, name))) is getattr(bridged, name)


def test_attributes_and_defaults_are_computed_at_import(probe_wheel, real, monkeypatch):
    code = """import torch, {} as m
step = torch.compile(lambda x, *n: m.scaled_by_setting(x, *n), backend="aot_eager")
results = [f(torch.ones(()), *n) for f in (m.scaled_by_setting, step) for n in ([], [1])]
print(m.FROM_ENVIRONMENT, results)"""
    monkeypatch.setenv("PROBE_SETTING", "fast")
    theirs = run_python(code.format("real_probe"), Path(real.__file__).parent)
    assert probe_wheel.python(code.format("bridged_probe")) == theirs
    assert theirs.startswith("fast [tensor(5.)")


def test_function_bound_at_import_but_not_in_the_build_is_refused(probe_wheel, monkeypatch):
    monkeypatch.setenv("PROBE_EXTRA", "1")
    said = probe_wheel.error_of("import bridged_probe")
    assert said.startswith("ImportError probe 1 binds other functions here")
    assert "extra()" in said
