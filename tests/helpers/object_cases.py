"""What to do with a build of tests/forks/objects. Each case yields what a caller could observe."""

import collections
import contextlib
import copy
import functools
import gc
import importlib
import io
import json
import operator
import pickle
import re
import sys
import types
import weakref

import numpy
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from helpers import REPOSITORY
from helpers.wheels import PROBES, run_python

CASES = {}
RECORDED = PROBES / "objects/pybind11.json"  # the outcomes with pybind11 3.0.4 and torch 2.13


def case(function):
    CASES[function.__name__] = function
    return function


def attempt(function, *args, **kwargs):
    """The result, or the exception's class. Our messages are not pybind11's."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        # An operator's TypeError is also a RuntimeError, which docs/bridge.md lists.
        return f"raises {'TypeError' if isinstance(error, TypeError) else type(error).__name__}"


def outcomes_in(module, site):
    """From a new process, since the cases change the module's state."""
    code = f"from helpers.object_cases import print_outcomes; print_outcomes({module!r})"
    return json.loads(run_python(code, site, REPOSITORY / "tests"))


def print_outcomes(module_name):
    gc.freeze()  # so that a collection does not scan torch
    module, found = importlib.import_module(module_name), {}
    for name, steps in CASES.items():
        gc.collect()
        module.events()
        texts = map(repr, steps(module))  # a loop's variable would keep each value alive
        found[name] = [re.sub(r" at 0x\w+", "", t).replace(module.__name__, "m") for t in texts]
    print(json.dumps(found, indent=1))


class Forwarding(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


class Plain:
    pass


@case
def constructors(m):
    for args in ((), (3,), ("12",), (2, 4), (1.5,), (None,), ("x",), (1, 2, 3)):
        yield args, attempt(m.Counter, *args), m.events()
    yield m.Counter(value=5), attempt(m.Counter, other=5), attempt(m.Shape)
    counter = m.Counter(1)
    yield counter.__init__(2), counter, attempt(m.Counter.__init__, Plain())
    yield m.Box.Point(1, 2).y, m.Unique().get(), m.Counter.parse("7"), counter.parse("8")


@case
def names(m):
    for kind in (m.Counter, m.Box.Point, m.Mode, m.KernelError):
        yield kind, kind.__module__, kind.__qualname__
    yield m.Counter.__doc__, m.Counter.twice.__doc__, m.__doc__, m.inner.__doc__
    yield m.by_value.__name__, m.by_value.__module__, m.Counter.add.__name__, type(m.by_value)
    yield m.inner.__name__, importlib.import_module(m.inner.innermost.__name__) is m.inner.innermost


@case
def methods_and_properties(m):
    counter = m.Counter(2)
    yield counter.add(), counter.add(amount=3), attempt(counter.add, 3), m.Counter.read(counter)
    yield attempt(m.Counter.read, m.Box()), len(counter)
    counter.twice = 40
    counter.value += 1
    yield counter.value, counter.twice, counter.itself() is counter
    box = m.Box()
    for owner, name in ((counter, "value"), (counter, "new"), (box, "first"), (box, "new")):
        yield name, attempt(setattr, owner, name, "text")
    yield vars(box), box.tensor
    box.tensor = tensor = torch.ones(2)
    yield box.tensor is tensor


@case
def static_properties(m):
    class Derived(m.Counter):
        pass

    for owner, value in ((m.Counter, 11), (m.Counter(), 12), (Derived, 13), (m.Counter, 10)):
        owner.limit = value
        yield m.limit(), m.Counter.limit, owner.limit, owner.kind
    yield attempt(setattr, m.Counter, "kind", 1), attempt(setattr, m.Counter, "limit", "x")


@case
def operators(m):
    a, b = m.Counter(2), m.Counter(3)
    for function in (operator.add, operator.eq, operator.ne, operator.lt, operator.gt):
        yield [attempt(function, a, other) for other in (b, 2, "x", None)]
    same = a
    a *= 4
    yield a, a is same, 10 - a, attempt(operator.sub, a, 1), attempt(hash, a)


@case
def pickling(m):
    for protocol in (2, pickle.HIGHEST_PROTOCOL):
        for value in (m.Counter(4), m.Mode.Exact, m.Counter, m.Box.Point, m.KernelError("x")):
            yield pickle.loads(pickle.dumps(value, protocol))
    yield (
        copy.deepcopy(m.Counter(5)),
        attempt(pickle.dumps, m.Unique()),
        attempt(copy.copy, m.Box()),
    )
    for function in (m.by_value, m.inner.keys, m.inner.negated):
        yield pickle.loads(pickle.dumps(function)) is function


@case
def passing_instances(m):
    counter = m.Counter(1)
    for function in (m.by_value, m.by_reference, m.by_pointer, m.not_none):
        for value in (counter, None, "text", m.Box.Point(1, 1)):
            yield attempt(function, value), counter.value, m.events()
    for function in (m.by_value, m.by_pointer, m.not_none):
        yield attempt(function, 7), m.events()
    yield m.by_pointer(), m.is_counter(counter), m.is_counter(1), m.through_cast(counter) is counter
    yield attempt(m.through_cast, "text")
    yield attempt(m.unbound), attempt(m.takes_unbound, counter), attempt(m.copy_unique)


@case
def ownership_of_results(m):
    for function, args in ((m.new_pointer, [3]), (m.new_pointer, [0]), (m.new_unique, [])):
        result = function(*args)
        yield result, m.events()
        del result
        yield m.events()
    yield m.counters(), m.events()
    m.Forever()
    yield m.events()


@case
def return_value_policies(m):
    getters = {name: operator.methodcaller(name) for name in ("automatic", "moved", "internal")}
    for name, get in (*getters.items(), ("first", operator.attrgetter("first"))):
        box = m.Box()
        part = get(box)
        part.value = 2
        yield name, box.first.value, get(box) is part, m.events()
        del box
        yield m.events()
        del part
        yield m.events()
    box = m.Box()
    part = box.reference()
    yield sys.getrefcount(box) == sys.getrefcount(part), box.first is part
    del part
    yield m.events()


@case
def keep_alive(m):
    box = m.Box()
    box.keep(m.Counter(5))
    box.keep(None)
    yield box.kept(), m.events()
    items = iter(box)
    del box
    yield next(items), list(items), list(items), m.events()
    del items
    yield m.events()
    nurse = Plain()
    m.tie(nurse, m.Counter(6))
    yield m.events()
    del nurse
    yield m.events(), attempt(m.tie, 1, m.Counter(7))


@case
def garbage_collection(m):
    box = m.Box()
    box.itself = box
    seen = []
    reference = weakref.ref(box, seen.append)
    del box
    gc.collect()
    yield reference(), len(seen), m.events()
    counter = m.Counter()
    reference = weakref.ref(counter)
    yield reference() is counter
    del counter
    yield reference()


@case
def inheritance(m):
    square = m.Square()
    square.name = "mine"
    yield square.sides(), square.name, isinstance(square, m.Shape), m.Square.__mro__[:3]
    yield type(m.make_shape(True)), type(m.make_shape(False)), m.make_shape(False).sides()
    yield attempt(m.store, m.Named()), attempt(m.Shape.sides, m.Named())

    class Longer(m.Counter):
        def __init__(self):
            super().__init__(9)
            self.extra = 1

    class Forgetful(m.Counter):
        def __init__(self):
            pass

    longer = Longer()
    yield m.by_reference(longer), longer.itself() is longer, longer.extra, attempt(Forgetful)
    yield attempt(type, "Final", (m.Box.Point,), {})


@case
def shared_owners(m):
    square = m.Square()
    yield m.store(square), m.stored_owners(), m.stored() is square, m.stored_pointer() is square
    del square
    yield m.stored_owners(), m.events()
    again = m.stored_pointer()
    yield type(again), m.stored_owners(), m.store(None), m.stored(), m.events()
    del again
    yield m.events()


@case
def enums(m):
    for member in (m.Mode.Exact, m.Read, m.Negative, m.Flag(3)):
        yield member, str(member), member.name, member.value, int(member), hash(member)
        yield operator.index(member), type(member).__members__
        for other in (member, type(member)(1), 1, m.Mode.Fast, None):
            functions = (operator.eq, operator.ne, operator.lt, operator.or_, operator.and_)
            yield [attempt(function, member, other) for function in functions]
    yield ~m.Read, 2 ^ m.Read, attempt(m.Mode, 256), attempt(m.Mode, "Fast"), hasattr(m, "Fast")
    yield m.other_mode(), m.other_mode(mode=m.Mode.Exact), attempt(m.other_mode, 1)


def _values():
    numbers = (True, 0, -1, 127, 128, 2**63, 2**64, 1.5, 1j, numpy.int32(2), numpy.float32(2))
    texts = ("", "a", "é", "€", "ab", "\ud800", b"a", b"\xff", bytearray(b"a"))
    sequences = ([], [1, 2], (1, 2), [1, "a"], (1, None), [1.5, 2], range(2), (n for n in (1, 2)))
    mappings = ({}, {"a": [1]}, {1: [1]}, types.MappingProxyType({"a": (1,)}), {1: 0}.keys())
    of_torch = (torch.ones(2), torch.tensor(3), torch.half, torch.device("cuda:1"), torch.Size([2]))
    others = (
        torch.Generator(),
        None,
        {1, 2},
        frozenset({1}),
        collections.UserList([1, 2]),
        len,
        Plain,
    )
    return (*numbers, *texts, *sequences, *mappings, *of_torch, *others)


@case
def conversions(m):
    for name in sorted(name for name in vars(m.echo) if not name.startswith("__")):
        function = getattr(m.echo, name)
        results = ((value, attempt(function, value)) for value in _values())
        refused = "raises RuntimeError" if name == "to_dtype" else "raises TypeError"
        if name == "checks":
            yield ["".join(str(int(is_one)) for is_one in result) for _, result in results]
        elif name == "handle":
            yield all(value is result for value, result in results)
        else:
            yield name, [pair for pair in results if str(pair[1]) != refused]


@case
def builtins(m):
    yield m.built()
    yield (
        m.walk({"a": 1, "b": 2}, iter("xy")),
        attempt(m.walk, {"a": "b"}, ""),
        attempt(m.walk, {}, 1),
    )
    yield attempt(m.walk, {}, (1 // n for n in (1, 0)))
    owner = types.SimpleNamespace(old=1)
    yield m.attributes(owner), owner, attempt(m.attributes, owner), attempt(m.attributes, 1)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        m.prints([1])
    yield printed.getvalue()


@case
def arguments(m):
    calls = [((), {}), ((1,), {}), ((1, 2), {}), ((1, 2, 3), {}), (("x",), {}), ((1,), {"c": 5})]
    calls += [((), {"first": 1}), ((1,), {"first": 1}), ((1, 2), {"last": 4, "more": 5})]
    calls += [((), {"a": 1}), ((1,), {"b": 4}), ((1, 2), {"b": 4}), ((1,), {"own": 4})]
    for args, kwargs in calls:
        functions = (
            m.variadic,
            m.positions,
            lambda *a, **k: m.forward(lambda *a, **k: (a, k), *a, **k),
        )
        yield args, kwargs, [attempt(function, *args, **kwargs) for function in functions]


@case
def callbacks(m):
    x = torch.ones(2)
    yield m.apply(torch.mul, x), m.apply(None, x)[0] is x
    yield attempt(m.apply, 1, x), attempt(m.apply, lambda *_: 1, x), attempt(m.apply, lambda: x, x)
    yield m.apply(lambda given, n: given.resize_(5).zero_(), x)
    add = m.adder(3)
    yield add(1), attempt(add, "x"), m.events()
    del add
    yield m.events()
    m.save_callback(lambda x, counter=m.Counter(4): x * counter.value)  # noqa: B008
    yield m.events(), m.call_in_thread(2), m.events(), m.holds_gil()


def _array_arguments():
    matrix = numpy.arange(6).reshape(2, 3)
    frozen = numpy.ones((2, 2))
    frozen.flags.writeable = False
    yield from (matrix, matrix.T, matrix[:, ::2], matrix.astype("int32"), matrix / 2, frozen)
    yield from (matrix.astype("float32"), matrix.astype(">i8"), numpy.ones(2), numpy.zeros((0, 2)))
    yield from ([[1, 2], [3, 4]], [0.5], 3, None, "ab", b"ab", bytearray(2), torch.ones(2, 2))


@case
def buffers(m):
    for given in _array_arguments():
        yield attempt(m.buffer_of, given, False), attempt(m.buffer_of, given, True), given
        view = attempt(m.as_memoryview, given)
        yield view if isinstance(view, str) else view.obj is given
    yield m.memory().tobytes(), m.memory().readonly, m.formats()


@case
def arrays(m):
    for given in _array_arguments():
        for function in (m.forced, m.forced_dense, m.safe_fortran):
            yield (result := attempt(function, given)), result[0] is given
        yield attempt(m.array_kind, given), attempt(m.any_array, given)
        yield attempt(m.increment, given, 1), attempt(m.increment, given, 2), given
    base = numpy.arange(4, dtype="float32")
    made = m.new_arrays(base)
    base += 10
    del base
    yield made, [array.strides for array in made]


@case
def capsules(m):
    yield m.address(), m.read_address(m.address()), m.read_address(None), attempt(m.read_address, 1)
    capsule = m.capsule()
    yield m.open_capsule(capsule), m.read_address(capsule), m.read_address(m.Counter(3)), m.events()
    del capsule
    yield m.events()


@case
def exceptions(m):
    def under_a_mode(name):
        with Forwarding():
            m.operator_throws(name)

    kinds = "registered translated value key type stop range argument overflow import set check"
    for name in (*kinds.split(), "cast", "unknown"):
        for function in (m.function_throws, m.operator_throws, under_a_mode):
            try:
                function(name)
            except Exception as error:
                yield name, type(error), name in ("cast", "unknown") or str(error).split("\n")[0]
    yield m.KernelError.__bases__, m.catches(lambda: 1), m.catches(lambda: {}["key"])
    original = ValueError()

    def fail():
        raise original

    try:
        m.catches(fail)
    except ValueError as error:
        yield error is original, error.__traceback__.tb_next.tb_frame.f_code.co_name


@case
def module_contents(m):
    x = torch.ones(2)
    yield m.plain(x), m.plain_again(x, n=3), m.plain_again is m.plain, m.with_defaults()
    yield [attempt(m.mixed, value) for value in (1, 1.5, {}, x, numpy.float32(1), "x")]
    yield m.mixed(n=1, x=x), m.inner.negated(x), m.inner.keys({"a": 1}), m.inner.DEPTH
    yield m.inner.innermost.negated is m.inner.negated
    yield m.LIMIT, m.DOUBLE_LIMIT, m.SHAPE, m.DTYPE, m.PI, m.Linear


@case
def reference_counts(m):
    yield {name: references for name, references, _ in _left_behind(m)}


@case
def leaked_memory(m):
    yield [name for name, _, blocks in _left_behind(m) if blocks >= 50]


@functools.cache
def _left_behind(m):
    """For each kind of call, the references and memory blocks that 100 of them leave behind."""
    text, tensor, counter, items = "text" * 9, torch.ones(1), m.Counter(), {"a": [1]}

    def fail():
        raise KeyError(text)

    calls = {
        "handle": lambda: m.echo.handle(text),
        "map": lambda: m.echo.map(items),
        "variant": lambda: m.echo.variant(tensor),
        "mismatch": lambda: m.mixed(text, n=counter),
        "variadic": lambda: m.variadic(1, text, tensor, other=counter),
        "forward": lambda: m.forward(lambda *a, **k: a, text, other=items),
        "callback": lambda: m.apply(torch.mul, tensor),
        "caught": lambda: m.catches(fail),
        "raised": lambda: m.function_throws("registered"),
        "instance": lambda: m.Box().keep(counter),
        "method": lambda: (counter + counter).itself().twice,
        "nurse": lambda: m.tie(Plain(), counter),
        "closure": lambda: m.adder(1)(1),
        "enum": lambda: repr(m.other_mode()),
        "built": m.built,
        "iterator": lambda: list(m.Box()),
    }
    watched = (text, tensor, counter, items, fail, m.Counter, m.Box, m.Mode.Fast, m.KernelError)

    def measure(call):
        for _ in range(100):
            attempt(call)
        m.events()
        gc.collect()
        sys._clear_type_cache()  # it keeps the names of attributes
        return sys.getallocatedblocks(), [sys.getrefcount(value) for value in watched]

    found = []
    for name, call in calls.items():
        (blocks, before), (blocks_after, after) = measure(call), measure(call)
        found.append((name, sum(map(abs, map(operator.sub, after, before))), blocks_after - blocks))
    return found
