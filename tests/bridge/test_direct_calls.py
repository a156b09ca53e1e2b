"""An eager call skips the dispatcher only if that makes no observable difference."""

import threading

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from helpers.differential import summary
from helpers.generated_calls import SeesFunctions

X = torch.arange(6.0).view(2, 3)
NAME = "kw_bridged_probe::echo_tensor"


# The autograd kernel is the first that a dispatched call meets.
COUNT_DISPATCHED = """import bridged_probe as p, torch
from bridged_probe._autograd import AutogradKernel as Kernel
seen, run = [], Kernel.__call__
Kernel.__call__ = lambda *a, **k: seen.append(1) or run(*a, **k)
x = torch.ones(2)
assert p.echo_tensor(x) is x and p.echo_size(2**64 - 1) == 2**64 - 1
print(len(seen))"""
PRERELEASE = "import torch; torch.__version__ = torch.__version__.partition('+')[0] + 'a0+abc'\n"


def test_plain_calls_are_direct_unless_that_is_switched_off(probe_wheel, monkeypatch):
    assert probe_wheel.python(COUNT_DISPATCHED) == "0"
    monkeypatch.setenv("KERNEL_WHEELS_ALWAYS_DISPATCH", "1")
    assert probe_wheel.python(COUNT_DISPATCHED) == "1"


@pytest.mark.parametrize(
    ("change", "dispatched"),
    [
        ("", "0"),
        ("torch._C._len_torch_dispatch_stack = lambda: 0\n", "1"),
        ("torch._C._are_functorch_transforms_active = lambda: False\n", "1"),
    ],
)
def test_untested_torch_gets_direct_calls_only_after_a_self_test(probe_wheel, change, dispatched):
    """The changes simulate a torch that reports its modes in some other way."""
    assert probe_wheel.python(PRERELEASE + change + COUNT_DISPATCHED) == dispatched


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("echo_tensor", (torch.nn.Parameter(X),), {}),
        ("echo_tensor", ((X * 1j).conj(),), {}),
        ("echo_tensor", ((X * 1j).conj().imag,), {}),
        ("text_case", ("item", (X * 1j).conj().imag), {}),
        ("echo_int64", (-1,), {}),
        ("echo_int", (True,), {}),
        ("echo_int", (torch.tensor(3),), {}),
        ("echo_double", (2**70,), {}),
        ("echo_string", ("\udc80",), {}),
        ("echo_ints", ([1, 2.5],), {}),
        ("several", (X,), {"x": X}),
        ("several", (X,), {"other": X}),
        ("defaults", (), {"late": 3, "dims": (4,)}),
    ],
)
def test_same_answer_as_the_dispatcher(bridged, name, arguments, keywords):
    def outcome(function):
        try:
            return summary(function(*arguments, **keywords))
        except Exception as error:
            return type(error)

    direct = outcome(getattr(bridged, name))
    with SeesFunctions():
        assert outcome(getattr(bridged, name)) == direct


def test_modes_subclasses_transforms_and_the_profiler_see_the_operator(bridged):
    seen = []

    def note(self, func, types, args=(), kwargs=None):
        seen.append(str(func))
        return X

    class Subclass(torch.Tensor):
        __torch_function__ = classmethod(note)

    hooks = {TorchDispatchMode: "__torch_dispatch__", TorchFunctionMode: "__torch_function__"}
    for base, hook in hooks.items():
        with type("Mode", (base,), {hook: note})():
            bridged.echo_tensor(X)
    bridged.echo_tensor(X.as_subclass(Subclass))
    assert seen == ["kw_bridged_probe.echo_tensor.default"] * 3
    with torch.autograd.profiler.profile() as profile:
        bridged.echo_tensor(X)
    assert NAME in [event.name for event in profile.function_events]
    assert torch.equal(torch.vmap(bridged.echo_tensor)(X), X)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
def test_the_tracer_records_the_operator(bridged):
    traced = torch.jit.trace(lambda x: bridged.tensor_case("view", x), X)
    assert "kw_bridged_probe::tensor_case" in str(traced.graph)


def test_a_kernel_registered_later_is_used(bridged):
    bridged.echo_tensor(X)
    with torch.library._scoped_library("kw_bridged_probe", "FRAGMENT") as library:
        library.impl("echo_tensor", lambda x: -x, "CPU")
        assert torch.equal(bridged.echo_tensor(X), -X)
    assert torch.equal(bridged.echo_tensor(X), X)


def test_a_kernel_that_takes_the_place_of_another_is_used(bridged):
    """torch.library's count of kernels is the same for both calls."""
    for name in ("aten_square", "echo_tensor"):
        with torch.library._scoped_library("kw_bridged_probe", "FRAGMENT") as library:
            library.impl(name, lambda x: -x, "CPU")
            assert torch.equal(bridged.echo_tensor(X), -X if name == "echo_tensor" else X)


def test_torch_ops_still_takes_what_pybind_refuses(bridged):
    assert torch.ops.kw_bridged_probe.echo_device("cpu") == torch.device("cpu")


def test_threads(bridged):
    def call_often(value):
        results[value] = {bridged.echo_strings([str(value)])[0] for _ in range(2000)}

    results = {}
    threads = [threading.Thread(target=call_often, args=(value,)) for value in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert results == {value: {str(value)} for value in range(4)}
