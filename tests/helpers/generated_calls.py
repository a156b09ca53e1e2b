"""Seeded random calls of the probe, and all that a caller can observe of each."""

import collections
import contextlib
import enum
import fractions
import math
import random
from dataclasses import dataclass, field

import numpy
import torch
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from helpers.differential import case_names, summary

DTYPES = [
    *(torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.complex64),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
    *(torch.uint16, torch.uint64, torch.float8_e4m3fn),
]
SHAPES = [
    (),
    (1,),
    (3,),
    (3,),
    (2, 3),
    (2, 3),
    (3, 3),
    (1, 3),
    (2, 1),
    (0, 3),
    (2, 2, 3),
    (1, 2, 1, 3),
]
EDGES = [
    sign * 2**bits + step
    for bits in (7, 8, 15, 16, 24, 31, 32, 53, 63, 64)
    for sign in (1, -1)
    for step in (-1, 0, 1)
]
FLOATS = [0.0, -0.0, 0.1, -1.0, -1.5, 2.5, 255.5, 65520.0, 1e-320, 1e10, 3.5e38, 1e300, 2.0**63]
FLOATS += [math.inf, -math.inf, math.nan]


class WithIndex:
    def __index__(self):
        return 3


class WithInt:
    def __int__(self):
        return 4


class WithFloat:
    def __float__(self):
        return 0.25


class WithLength:
    def __len__(self):
        return 1


class Subclass(torch.Tensor):
    pass


Colour = enum.IntEnum("Colour", "red green")

# Made again for each side, since a call may use one up.
ODD_VALUES = [
    *(lambda v=v: v for v in (None, "", "ab", "7", "ï\0", "\udc80", b"xy", 1j, ..., Colour.green)),
    *(lambda v=v: v for v in (torch.float16, torch.strided, torch.channels_last, "cpu", range(2))),
    *(WithIndex, WithInt, WithFloat, WithLength, object, dict),
    lambda: bytearray(b"z"),
    lambda: fractions.Fraction(7, 2),
    lambda: torch.device("cuda", 1),
    lambda: torch.Size([2, 3]),
    lambda: torch.tensor(3),
    lambda: torch.tensor(-2.5),
    lambda: torch.tensor([True]),
    lambda: torch.tensor([1, 2]),
    lambda: torch.ones(2).as_subclass(Subclass),
    lambda: torch.nn.Parameter(torch.ones(2)),
    lambda: numpy.int64(-5),
    lambda: numpy.uint64(2**63),
    lambda: numpy.float32(1.5),
    lambda: numpy.float64(2),
    lambda: numpy.bool_(True),
    lambda: numpy.arange(2),
    lambda: (n for n in (1, 2)),
    lambda: map(float, (1, 2)),
    lambda: iter([1, 2]),
    lambda: {1, 2},
    lambda: {1: 2}.keys(),
    lambda: collections.deque([1, 2]),
]


class SeesFunctions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


class SeesOperators(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


CONTEXTS = [contextlib.nullcontext] * 5 + [torch.no_grad, torch.inference_mode]
CONTEXTS += [SeesFunctions, SeesOperators, forward_ad.dual_level]


def number(rng):
    return rng.choice(rng.choice([[True, False], range(-3, 4), range(-3, 4), EDGES, FLOATS]))


def any_value(rng, depth=0):
    kind = rng.randrange(5 if depth < 2 else 4)
    if kind == 4:
        seed, same = rng.random(), rng.random() < 0.3
        items = (random.Random(seed if same else rng.random()) for _ in range(rng.randrange(4)))
        return rng.choice([list, tuple])([any_value(item, depth + 1) for item in items])
    return number(rng) if kind < 2 else rng.choice(ODD_VALUES)()


def tensor(rng, device, shape=None):
    """A tensor, and the one whose memory it is in."""
    shape, dtype = rng.choice(SHAPES) if shape is None else shape, rng.choice(DTYPES)
    pool = rng.choice([range(1, 9), range(1, 9), range(-130, 300), [2**62 + 1, -(2**63), 7]])
    if dtype.is_floating_point and rng.random() < 0.2:
        pool = FLOATS
    values = [rng.choice(pool) for _ in range(2 * math.prod(shape) + 1)]
    base = torch.tensor(values, dtype=torch.float64 if pool is FLOATS else torch.int64).to(dtype)
    base = (base * (1 + 2j) if dtype.is_complex else base).to(device)
    if (dtype.is_floating_point or dtype.is_complex) and rng.random() < 0.3:
        base.requires_grad_()
    whole = base.clone() if rng.random() < 0.7 else base
    view = whole[: math.prod(shape)].view(shape)
    match rng.randrange(9):
        case 0:
            view = whole[1::2].view(shape)
        case 1 if shape:
            view = view.view(shape[::-1]).permute(*reversed(range(len(shape))))
        case 2:
            view = whole[0].expand(shape)
        case 3 if dtype.is_complex:
            view = rng.choice([view.conj(), view.conj().imag])
        case 4 if dtype.is_floating_point and dtype.itemsize > 1:
            view = torch._neg_view(view)
    return view, base, whole


@dataclass
class Call:
    function: str
    args: list
    kwargs: dict = field(default_factory=dict)
    made: list = field(default_factory=list)  # what tensor() gave


CASES = {
    "tensor_case": case_names("TENSOR", "tensors.inc"),
    "text_case": case_names("TEXT", "texts.inc"),
    "with_tensor": case_names("WITH_TENSOR", "generated.inc"),
    "with_number": case_names("WITH_NUMBER", "generated.inc"),
    "with_ints": case_names("WITH_INTS", "generated.inc"),
}
# They read or write past the end of a tensor of the wrong shape, in both builds.
UNCHECKED = {"accessor", "packed_accessors", "write_through_pointer", "from_blob_strided"}
KEYWORDS = {
    "defaults": ["count", "scale", "flag", "mode", "bias", "dims", "late"],
    "name": ["in", "größe"],
    "lambda": ["a", "b"],
    "odd_defaults": ["a", "b", "c", "d"],
    "wrapped": ["n"],
}


def aten_call(rng, device):
    function = rng.choice([*CASES, "with_tensor", "with_number", "with_number"])
    name = rng.choice([name for name in CASES[function] if name not in UNCHECKED])
    made = [tensor(rng, device)]
    if function == "with_tensor":
        made.append(tensor(rng, device, rng.choice([None, tuple(made[0][0].shape)])))
    more = {"with_number": [number(rng)], "with_ints": [rng.randint(-3, 4) for _ in range(3)]}
    return Call(function, [name, *(view for view, *_ in made), *more.get(function, ())], {}, made)


def conversion_call(rng, names):
    if rng.random() < 0.8:
        count = rng.choice([1] * 18 + [0, 2])
        return Call(rng.choice(names), [any_value(rng) for _ in range(count)])
    function = rng.choice(list(KEYWORDS))

    def value():
        return rng.choice([1, 2, 3, "text"]) if rng.random() < 0.7 else any_value(rng)

    keywords = rng.sample([*KEYWORDS[function], "other"], rng.randrange(3))
    return Call(
        function, [value() for _ in range(rng.randrange(3))], {k: value() for k in keywords}
    )


def make_call(seed, names, device):
    rng = random.Random(seed)
    context = rng.choice(CONTEXTS)
    return context, aten_call(rng, device) if seed % 2 else conversion_call(rng, names)


def observe(module, seed, names, device="cpu"):
    """The exception, or the result with its aliasing, its gradients and what the call wrote."""
    context, call = make_call(seed, names, device)
    with context():
        if context is forward_ad.dual_level:
            call.args = [_with_tangent(value) for value in call.args]
        try:
            result = getattr(module, call.function)(*call.args, **call.kwargs)
        except Exception as error:
            return error
        is_dual = context is forward_ad.dual_level and torch.is_tensor(result)
        tangent = forward_ad.unpack_dual(result).tangent if is_dual else None
    is_uninitialised = bool(call.made) and call.args[0].startswith("empty")
    seen = {
        "result": summary(result, not is_uninitialised),
        "written": [summary(whole) for *_, whole in call.made],
    }
    if torch.is_tensor(result):
        tensors = [value for value in call.args if torch.is_tensor(value)]
        seen["class"] = type(result), result.is_neg(), result.is_conj()
        seen["aliases"] = [(result is t, torch._C._is_alias_of(result, t)) for t in tensors]
        seen["tangent"] = _numbers(tangent)
        seen["gradients"] = _gradients(result, [base for _, base, _ in call.made])
    return seen


def _with_tangent(value):
    if not (torch.is_tensor(value) and value.dtype == torch.float32 and value.is_contiguous()):
        return value
    return forward_ad.make_dual(value, torch.full_like(value, 2))


def _gradients(result, bases):
    leaves = [base for base in bases if base.requires_grad]
    if not (result.requires_grad and leaves):
        return None
    try:
        found = torch.autograd.grad(result, leaves, torch.ones_like(result), allow_unused=True)
    except RuntimeError:
        return "raised"
    return [_numbers(gradient) for gradient in found]


def _numbers(tensor):
    return None if tensor is None else repr((tensor.cdouble() + 0).tolist())  # -0.0 counts as 0.0
