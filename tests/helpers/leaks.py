"""`leaks.py CALLS`: calls the probe in every way, and prints as JSON what the process gained."""

import ctypes
import gc
import json
import os
import sys
import weakref

import bridged_probe as probe
import torch


class Heap(ctypes.Structure):
    _fields_ = [(f"field{index}", ctypes.c_size_t) for index in range(10)]


def bytes_in_use():
    """By malloc's own count, which shows what the resident size would hide."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Heap
    gc.collect()
    heap = mallinfo2()
    return heap.field4 + heap.field7  # mapped and allocated


def rounds(count, x):
    ops, dispatched = torch.ops.bridged_probe, torch.ops.kw_bridged_probe
    good = [
        lambda: probe.several(x, x),
        lambda: dispatched.several(x, x),
        lambda: probe.echo_optional_tensors([x, None]),
        lambda: probe.echo_strings(["longer than any short string", ""]),
        lambda: probe.defaults(1, 2.5, bias=x, dims=[7]),
        lambda: probe.echo_array((1, 2)),
        lambda: probe.tensor_case("slice_open", x),
        lambda: probe.tensor_case("chunk", x),
        lambda: probe.tensor_case("empty", x),
        lambda: probe.tensor_case("add_number", x),
        lambda: probe.tensor_case("undefined", x),
        lambda: probe.text_case("switches", x),
        lambda: probe.twice(4),
        lambda: ops.scaled(x, bias=x),
        lambda: ops.shaped([x, x], [3, 4], torch.int8),
    ]
    bad = [
        lambda: probe.text_case("error", x),
        lambda: dispatched.text_case("value_check_fails", x),
        lambda: probe.defaults(2**40, bias=x, dims=[1], mode="longer than any short string"),
        lambda: probe.mixed(x, "text", 1.0),
        lambda: probe.tensor_case("view_of_wrong_size", x),  # fails inside torch
    ]
    calls = failures = 0
    while calls < count:
        for call in (*good, *bad):
            calls += 1
            try:
                call()
            except (RuntimeError, ValueError):
                failures += 1
    assert failures * (len(good) + len(bad)) == calls * len(bad)
    return calls, failures


if __name__ == "__main__":
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # torch's shim prints each failure
    x = torch.arange(6.0).view(2, 3)
    rounds(2000, x)
    before = bytes_in_use(), sys.getallocatedblocks()
    calls, failures = rounds(int(sys.argv[1]), x)
    gained = {"bytes": bytes_in_use() - before[0], "objects": sys.getallocatedblocks() - before[1]}
    alive, storage = (
        weakref.ref(x),
        torch.multiprocessing.reductions.StorageWeakRef(x.untyped_storage()),
    )
    del x
    gc.collect()
    freed = alive() is None and storage.expired()
    print(json.dumps({"calls": calls, "failures": failures, **gained, "tensor_freed": freed}))
