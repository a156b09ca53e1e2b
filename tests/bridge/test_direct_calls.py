"""An eager call skips the dispatcher only if that makes no observable difference."""

import copy
import ctypes
import inspect
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from helpers.differential import summary
from helpers.generated_calls import SeesFunctions
from helpers.wheels import run_python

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


def test_every_kernel_that_the_dispatcher_would_run_is_noticed(probe_wheel):
    """Each function gets one kernel, before or after its first call. The oracle is a function mode,
    under which torch's dispatcher runs the call."""
    code = """import itertools, torch, bridged_probe as p
from torch.overrides import BaseTorchFunctionMode
library, x = torch.library.Library("kw_bridged_probe", "FRAGMENT"), torch.ones(2)
names = ["echo_tensor", "aten_square", "aten_square_without_fake", "raw_double", "dtype_of", "keep"]
keys = ["CPU", "Autograd", "AutogradCPU", "AutocastCPU", "BackendSelect", "ADInplaceOrView"]
for name, key, is_called in zip(names, keys, itertools.cycle([{first}, not {first}])):
    function, seen = getattr(p, name), []
    result = function(x) if is_called else {{"dtype_of": x.dtype, "keep": ""}}.get(name, x)
    library.impl(name, lambda x: seen.append(key) or result, key, allow_override=True)
    with torch.autocast("cpu"):
        function(x)
        with BaseTorchFunctionMode():
            function(x)
    print(len(seen), end="")"""
    assert [probe_wheel.python(code.format(first=first)) for first in (0, 1)] == ["222222"] * 2


def test_a_mode_is_noticed_in_each_thread_and_state(bridged):
    class Counts(TorchDispatchMode):
        seen = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            self.seen += 1
            return func(*args, **kwargs or {})

    def count_in_and_after_a_mode(is_inference):
        with torch.inference_mode(is_inference):
            bridged.echo_tensor(X)
            with Counts() as mode:
                bridged.echo_tensor(X)
            bridged.echo_tensor(X)
        return mode.seen

    states = [False, True, True, False]
    with ThreadPoolExecutor(2) as pool:
        in_threads = list(pool.map(count_in_and_after_a_mode, states))
    assert in_threads == list(map(count_in_and_after_a_mode, states)) == [1] * 4


def outcome_of(function, *arguments, **keywords):
    try:
        return summary(function(*arguments, **keywords))
    except TypeError:
        return TypeError


def test_dtypes_and_devices_cross_as_with_pybind(bridged, real):
    dtypes = [value for value in vars(torch).values() if isinstance(value, torch.dtype)]
    devices = list(map(torch.device, ["cpu", "cpu:0", "cuda", "cuda:127", "meta", "xpu:3"]))
    calls = [("echo_dtypes", [value]) for value in (*dtypes, torch.strided, 6)]
    calls += [("echo_memory_format", value) for value in (torch.channels_last, torch.int16)]
    calls += [("echo_device", value) for value in (*devices, "cpu", 0)]
    for name, value in calls * 2:  # the second time, the library knows the value
        assert outcome_of(getattr(bridged, name), value) == outcome_of(getattr(real, name), value)


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ((), {"".join(["sca", "le"]): 2.0}),  # not interned
        ((), {type("Text", (str,), {})("count"): 4}),
        ((), {"late": 1, "flag": False, "count": 0}),
        ((1,), {"count": 1}),
        ((1, 2.0, True, "", None, [], 1.0), {}),
        ((2**31,), {}),
        ((1, 2**1100), {}),
    ],
)
def test_keywords_match_as_with_pybind(bridged, real, arguments, keywords):
    ours, theirs = (outcome_of(m.defaults, *arguments, **keywords) for m in (bridged, real))
    assert ours == theirs


def test_a_function_is_still_torchs_operator_object(bridged):
    packet = torch.ops.kw_bridged_probe.echo_tensor
    assert isinstance(packet, torch._ops.OpOverloadPacket)
    assert isinstance(bridged.echo_tensor, torch._ops.OpOverload)
    assert packet.default is bridged.echo_tensor
    assert bridged.echo_tensor.overloadpacket is packet
    assert bridged.twice is torch.ops.kw_bridged_probe.twice
    assert copy.copy(packet)(X) is copy.copy(bridged.echo_tensor)(X) is X
    assert bridged.echo_tensor.__call__(X) is X
    ours, theirs = (inspect.signature(op) for op in (packet.default, torch.ops.aten.neg.default))
    assert list(ours.parameters) == list(theirs.parameters)


def test_an_overload_defined_later_is_called(probe_wheel):
    code = """import torch, bridged_probe
library = torch.library.Library("kw_bridged_probe", "FRAGMENT")
library.define("echo_int.text(str text) -> str")
library.impl("echo_int.text", str.upper, "CompositeExplicitAutograd")
print(torch.ops.kw_bridged_probe.echo_int(text="a"), torch.ops.kw_bridged_probe.echo_int(2))"""
    assert probe_wheel.python(code) == "A 2"


def test_this_torch_has_every_symbol_that_the_library_looks_up(probe_wheel):
    """A missing one would only make calls slower, which no other test sees."""
    symbols = set(
        re.findall(rb"\0(_ZN(?:2at4_ops|3c104impl)\w+)", probe_wheel.library.read_bytes())
    )
    in_torch = ctypes.CDLL(torch._C.__file__)
    assert len(symbols) > 20
    assert [symbol for symbol in symbols if not hasattr(in_torch, symbol.decode())] == []


def test_views_and_allocations_need_none_of_those_symbols(probe_wheel, real, monkeypatch):
    code = """import torch, {} as m
x = torch.arange(24.0).view(2, 3, 4).transpose(0, 1)[1:]
for name in (
    "view_dtype reshape expand permute transpose squeeze_dim select narrow slice_open clone "
    "contiguous to_dtype empty_like zeros_like empty_new new_zeros zeros view_as"
).split():
    y = m.tensor_case(name, x)
    print(y.shape, y.stride(), y.storage_offset(), y.dtype, "empty" in name or y.tolist())
print(m.tensor_case("t", x[0]), m.tensor_case("view", x[0, 0]))"""
    monkeypatch.setenv("KERNEL_WHEELS_ALWAYS_DISPATCH", "1")
    theirs = run_python(code.format("real_probe"), Path(real.__file__).parent)
    assert probe_wheel.python(code.format("bridged_probe")) == theirs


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
