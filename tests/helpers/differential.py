"""Runs one probe case through the bridge and through real torch, for comparison."""

import re

import torch
from torch.utils import cpp_extension

from helpers.wheels import PROBES

SOURCES = PROBES / "probe"
_FASTER = [
    "-DTORCH_INDUCTOR_CPP_WRAPPER",  # torch/extension.h then leaves out torch/all.h
    *("-includetorch/utils.h", "-includetorch/data/detail/queue.h"),  # what the probe uses of it
    "--param=ggc-min-heapsize=3000000",  # gcc collects no garbage below 3 GB
]


def case_names(macro, file):
    return re.findall(rf"^{macro}\((\w+),", (SOURCES / file).read_text(), re.MULTILINE)


def compile_with_real_torch(source, folder):
    path = SOURCES / source
    return cpp_extension.load(
        f"real_{path.stem}",
        [str(path)],
        extra_cflags=["-O0", "-w", *([] if path.suffix == ".cu" else _FASTER)],
        extra_ldflags=["-lcublas", "-l:libcuda.so.1"] if path.suffix == ".cu" else [],
        build_directory=str(folder),
    )


def inputs(device="cpu"):
    def counting(*shape):
        return torch.arange(1.0, 1 + torch.Size(shape).numel(), device=device).view(shape)

    yield counting(2, 3, 4)
    yield counting(4, 3, 2).transpose(0, 2)
    yield counting(3, 4, 6)[1:, 1:, ::2]
    yield counting(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    yield counting(2, 3, 2, 1, 2).contiguous(memory_format=torch.channels_last_3d)
    yield counting(1)[0]
    yield counting(0, 3)
    yield counting(2, 4).requires_grad_()
    for dtype in ("float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8"):
        yield counting(2, 4).to(getattr(torch, dtype))
    for dtype in ("bool", "complex64", "float8_e4m3fn"):
        yield counting(2, 4).to(getattr(torch, dtype))


def summary(value, with_values=True):
    """Everything about a result that a caller could observe, as plain comparable data."""
    if isinstance(value, list | tuple):
        return type(value), [summary(item, with_values) for item in value]
    if not isinstance(value, torch.Tensor):
        return type(value), repr(value)
    layout = (value.shape, value.stride(), value.storage_offset())
    kind = (value.dtype, value.device, value.requires_grad, value.is_cpu and value.is_pinned())
    return layout, kind, repr(value.tolist()) if with_values else None


def observe(module, function, name, x):
    try:
        result = getattr(module, function)(name, x)
    except Exception:
        return "raised"
    shares_input = torch.is_tensor(result) and result.untyped_storage() is x.untyped_storage()
    return summary(result, not name.startswith("empty")), shares_input, summary(x)


def assert_same(bridged, real, function, name, device="cpu"):
    ours = [observe(bridged, function, name, x) for x in inputs(device)]
    theirs = [observe(real, function, name, x) for x in inputs(device)]
    assert ours == theirs
    must_fail = re.search(r"wrong|overflow|negative|range$|bad_text|bad_launch$|fails$", name)
    if not must_fail and name not in ALWAYS_RAISING:
        assert any(outcome != "raised" for outcome in theirs), "the case compares only errors"


ALWAYS_RAISING = {
    "check",
    "error",
    "foreign_exception",
    "guard_of_cpu",
    "properties_of_no_device",
    "undefined_data",
}
