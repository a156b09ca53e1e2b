"""Classes, enums, callbacks and other Python objects, against the same source built with pybind11.

That build takes a minute, so its outcomes are recorded, and a `full` test builds it again.
"""

import json
from pathlib import Path

import pytest
import torch

from helpers.fork_server import python_with_torch
from helpers.object_cases import CASES, RECORDED, outcomes_in
from helpers.workspace import run_cli


@pytest.fixture(scope="module")
def wheel(wheel_of):
    return wheel_of("objects", "objects")


@pytest.fixture(scope="module")
def ours(wheel):
    return outcomes_in("bridged_objects", wheel.site)


@pytest.fixture(scope="module")
def theirs(with_real_torch):
    real = with_real_torch("../objects/objects.cpp")
    return outcomes_in(real.__name__, Path(real.__file__).parent)


@pytest.mark.parametrize("name", CASES)
def test_outcomes_match_those_of_pybind(ours, name):
    assert ours[name] == json.loads(RECORDED.read_text())[name]


@pytest.mark.full
def test_outcomes_match_a_live_pybind_build(ours, theirs):
    # pybind11 3.0.1 itself leaks memory with each function that it makes at run time.
    assert ours == theirs | {"leaked_memory": ["[]"]}


@pytest.mark.full
def test_recorded_outcomes_are_current(theirs, tmp_path):
    (tmp_path / RECORDED.name).write_text(json.dumps(theirs, indent=1) + "\n")
    assert json.loads(RECORDED.read_text()) == theirs, f"copy {tmp_path / RECORDED.name} there"


def test_library_imports_nothing_of_python(wheel):
    assert wheel.path.name.startswith("objects-1-py3-none-")
    assert wheel.unstable_imports == []


def test_only_a_wheel_with_python_objects_carries_their_code(wheel, probe_wheel):
    def has_layer(built):
        return b"kernel_wheels.BoundObject" in built.library.read_bytes()

    assert (has_layer(wheel), has_layer(probe_wheel)) == (True, False)
    assert probe_wheel.record["python_objects"] == []


def test_record_tells_operators_from_python_objects(wheel):
    kinds = {item["name"]: item["kind"] for item in wheel.record["python_objects"]}
    expected = {
        "Counter": "class",
        "Mode": "enum",
        "KernelError": "exception",
        "inner.innermost": "submodule",
        "inner.keys": "function",
        "mixed": "function",  # one of its overloads takes a dict
        "plain_again": "alias",
        "DTYPE": "value",
    }
    assert kinds.items() >= expected.items()
    assert wheel.record["attributes"] == {
        "__doc__": "Python objects",
        "LIMIT": 5,
        "DOUBLE_LIMIT": 10,
    }
    module = wheel.module("bridged_objects")
    operators = {operator["name"] for operator in wheel.record["operators"]}
    assert operators >= {"plain", "with_defaults", "inner.negated", "operator_throws"}
    for name in (*operators, *kinds):
        value = module
        for part in name.split("."):
            value = getattr(value, part)
        is_operator = name in operators or kinds[name] == "alias"
        assert isinstance(value, torch._ops.OpOverload) == is_operator, name
    assert set(module.__all__) >= {"Counter", "inner", "mixed", "plain", "LIMIT"}


def test_operator_of_a_submodule_has_the_settings_and_the_fake_of_the_recipe(wheel):
    assert wheel.module("bridged_objects").inner.negated(x=torch.ones(3, device="meta")).is_meta


def test_mismatch_names_the_function_and_the_types(wheel):
    with pytest.raises(TypeError) as raised:
        wheel.module("bridged_objects").Counter().add("x", amount=1.5)
    assert str(raised.value).splitlines() == [
        "add(): incompatible function arguments.",
        "It takes:",
        "    add(self, *, amount: int = ...) -> int",
        "Called with: (Counter, str, amount=float)",
    ]


def test_what_would_crash_with_pybind_raises(wheel):
    module = wheel.module("bridged_objects")
    for unusable in (None, module.Counter.__new__(module.Counter)):
        with pytest.raises(TypeError, match="incompatible"):
            module.Counter.read(unusable)

    class Both(module.Counter, module.Box):
        def __init__(self):
            module.Counter.__init__(self)
            module.Box.__init__(self)

    with pytest.raises(TypeError, match="only one"):
        Both()


def test_module_survives_a_second_import_and_python_exits_cleanly(wheel):
    code = """import sys, bridged_objects as first
del sys.modules["bridged_objects"]
import bridged_objects as m
m.keep_forever([]), m.save_callback(abs)
print(m is first, m.Counter is first.Counter, m.plain_again is m.plain, m.inner.DEPTH)"""
    assert wheel.python(code, forked=False) == "False True True 1"


def test_class_bound_at_import_but_not_in_the_build_is_refused(wheel, monkeypatch):
    monkeypatch.setenv("OBJECTS_EXTRA", "1")
    assert "when it was built: class Extra." in wheel.error_of("import bridged_objects")


def test_smoke_runs_a_python_function_and_lists_the_rest(wheel):
    [run] = run_cli("smoke", wheel.path, "--json", "--python", python_with_torch()).json["runs"]
    calls_it, falls_back = run["cases"]
    assert (calls_it["status"], falls_back["status"]) == ("passed", "failed")
    assert "never calls scaled" in falls_back["checks"][0]["detail"]
    waived = {c["name"] for c in calls_it["checks"] if "not an operator" in c["detail"]}
    assert waived == {"fake", "compile"}
    assert {"Counter", "mixed"} <= set(run["python_objects_without_case"])
    assert "scaled" not in run["python_objects_without_case"]
    assert "mixed" not in run["operators_without_case"]
