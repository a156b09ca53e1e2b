"""Writes C++ calls of ATen's functions, and compares them between two builds of the probe.

`python -m helpers.aten_calls INCLUDE`, in tests/, rewrites the probe's sample from the headers of
the oldest torch.
"""

import random
import re
import sys
from collections import Counter
from pathlib import Path

import torch

from build_tools._toolchains.aten import bridged_functions

from helpers.differential import SOURCES, summary

_SAMPLE = 120
_GONE_FROM_LATER_TORCHES = ("cholesky_outf",)  # the probe must compile with each one
_MOST_FAILURES = 2  # for each function; the shim is slow to print one
_VALUES = {
    "Tensor": "d.tensor()",
    "TensorList": "d.tensors()",
    "ITensorListRef": "d.tensors()",
    "List<optional<Tensor>>": "d.indices()",
    "bool": "d.flag()",
    "int64_t": "d.integer()",
    "SymInt": "d.integer()",
    "DeviceIndex": "0",
    "double": "d.real()",
    "Scalar": "d.scalar()",
    "string_view": "d.text()",
    "IntArrayRef": "d.integers()",
    "SymIntArrayRef": "d.sizes()",
    "ArrayRef<double>": "d.reals()",
    "ArrayRef<Scalar>": "d.scalars()",
    "ScalarType": "d.dtype()",
    "TensorOptions": "d.options()",
    "Generator": "d.generator()",
    "Layout": "at::kStrided",
    "Device": "at::Device(at::kCPU)",
    "MemoryFormat": "at::MemoryFormat::Contiguous",
    **{f"array<bool,{n}>": f"std::array<bool, {n}>{{true, d.flag()}}" for n in (2, 3, 4)},
}
_AMBIGUOUS_WITH_DEFAULTS = {"bernoulli_out", "normal_out", "range", "stft"}  # in torch too
# These trust their arguments, so torch itself may crash or read stray memory on random ones.
_UNCHECKED = re.compile(
    r"^_(?!foreach_(add|mul|clamp_max)_?$)|backward|sparse|quantize|^q_|fbgemm|mkldnn|cudnn|miopen"
    r"|batch_norm|embedding|_loss|conv|lstm|gru|rnn|unpool|upsample|nested|from_file|set_data"
    # torch's C++ returns `self` from these, where their schemas say `out`.
    r"|^resize.*_outf?$"
)


def _value(spelled):
    name = re.sub(r"const | &|(::)?std::|at::|c10::", "", spelled)
    if optional := re.fullmatch(r"optional<(.*)>|Optional(\w+)", name):
        value = _VALUES[optional[1] or optional[2]]
        return f"d.flag() ? std::nullopt : std::optional({value})"
    return _VALUES[name]


def _line(function, number):
    """It passes either every argument, or only those that have no default."""
    parameters = function.parameters
    lines = [f"{p.type} a{i} = {_value(p.type)};" for i, p in enumerate(parameters)]
    lines += ["at::Tensor& self = d.tensor();"] if function.is_method else []
    callee = ("self." if function.is_method else "at::") + function.name
    fewest = sum(not p.default or function.name in _AMBIGUOUS_WITH_DEFAULTS for p in parameters)
    counts = dict.fromkeys((len(parameters), fewest))
    calls = [f"{callee}({', '.join(f'a{i}' for i in range(count))})" for count in counts]
    calls = calls if function.result == "void" else [f"out.add({call})" for call in calls]
    body = calls[0] if len(calls) == 1 else f"if (d.flag()) {calls[0]}; else {calls[1]}"
    return f'CALL("{callee} {number}", {" ".join([*lines, body])})\n'.replace("::std::", "std::")


def callable_functions(include):
    headers = sorted((include / "ATen/ops").glob("*.h"))
    return [f for f in bridged_functions(include, headers) if not _UNCHECKED.search(f.name)]


def sample_of(functions):
    """Every parameter type and result type at least once, and then any."""
    shuffled, chosen, seen = random.Random(0).sample(functions, len(functions)), [], set()
    for function in shuffled:
        types = {f"-> {function.result}", *(p.type for p in function.parameters)}
        if not types <= seen:
            chosen.append(function)
            seen |= types
    return sorted([*dict.fromkeys([*chosen, *shuffled])][:_SAMPLE], key=lambda f: f.name)


def calls_text(functions):
    numbers = Counter()
    lines = ["// Written by tests/helpers/aten_calls.py.\n"]
    for function in functions:
        numbers[function.name] += 1
        lines.append(_line(function, numbers[function.name]))
    return "".join(lines)


def call_names(text):
    return re.findall(r'^CALL\("(.*?)"', text, re.MULTILINE)


def _tensors(seed):
    choose, generator = random.Random(seed).choice, torch.Generator().manual_seed(seed)
    shape = choose([(2, 2), (2, 2), (2, 2, 2), (2,), (1, 2, 2, 2), ()])
    dtypes = choose(
        [
            *[[torch.float32]] * 3,
            [torch.int64],
            [torch.float64, torch.int64],
            [torch.float32, torch.bool],
            [torch.complex64],
        ]
    )
    values = (2 * torch.rand(shape, generator=generator) for _ in range(6))
    return [value.to(choose(dtypes) if i else dtypes[0]) for i, value in enumerate(values)]


def _observe(module, name, seed):
    tensors = _tensors(seed)
    torch.manual_seed(seed)
    try:
        results, text = module.call_operator(name, tensors, seed)
    except Exception:
        return "raised"
    dense = [r if r is None or r.layout == torch.strided else r.to_dense() for r in results]
    aliases = [[r is t for t in tensors] for r in results]
    # A few of torch's functions let a negative size through.
    has_values = all(r is None or min(r.shape, default=0) >= 0 for r in results)
    return summary(dense, has_values), text, aliases, summary(tensors, has_values)


def compare_calls(bridged, real, name, count):
    """How many of the calls returned. It fails if the two builds differ."""
    returned = 0
    # This mode fills new tensors, which would otherwise hold stray memory.
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        for seed in range(count):
            theirs = _observe(real, name, seed)
            if theirs != "raised" or seed - returned < _MOST_FAILURES:
                assert _observe(bridged, name, seed) == theirs, f"{name} with seed {seed}"
            returned += theirs != "raised"
    finally:
        torch.use_deterministic_algorithms(False)
    return returned


if __name__ == "__main__":
    sample = sample_of(callable_functions(Path(sys.argv[1])))
    kept = [function for function in sample if function.name not in _GONE_FROM_LATER_TORCHES]
    (SOURCES / "operators.inc").write_text(calls_text(kept))
