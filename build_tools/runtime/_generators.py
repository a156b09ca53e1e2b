"""The Python side of the bridge's `at::Generator`. Seeds and offsets cross as signed 64 bits."""

import ctypes
import threading
from typing import Any

import torch

_C: Any = torch._C
_PHILOX_STEP = 4  # torch rounds each reservation up to this
_MOST_KEYS = 256
_lock = threading.Lock()
_captured = threading.local()

get_state = torch.Generator.get_state
clone_generator = torch.Generator.clone_state
new_generator = torch.Generator


def default_generator(device: torch.device) -> torch.Generator:
    if device.type == "cpu":
        return torch.default_generator
    torch.cuda.init()  # type: ignore[no-untyped-call]
    return torch.cuda.default_generators[device.index]


def set_state(generator: torch.Generator, state: torch.Tensor) -> None:
    generator.set_state(state)


def get_seed(generator: torch.Generator) -> int:
    return ctypes.c_int64(generator.initial_seed()).value


def set_seed(generator: torch.Generator, seed: int) -> None:
    generator.manual_seed(seed % 2**64)


def get_offset(generator: torch.Generator) -> int:
    return ctypes.c_int64(generator.get_offset()).value


def set_offset(generator: torch.Generator, offset: int) -> None:
    generator.set_offset(offset % 2**64)


def reserve_philox(generator: torch.Generator, increment: int) -> tuple[int, int]:
    """The seed, and the offset before the reservation."""
    vars(_captured).clear()
    with _lock:
        offset = get_offset(generator)
        set_offset(generator, offset + increment + -increment % _PHILOX_STEP)
    return get_seed(generator), offset


def reserve_philox_in_graph(
    generator: torch.Generator, increment: int, capture: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The same two numbers, in device memory that each replay of the graph fills anew.

    Python cannot reserve numbers during a capture, but attention with dropout does: one for each
    pair of a query and a key. It also returns the state. So the graph gets one tiny attention.
    """
    if torch.version.hip:
        raise NotImplementedError("the bridge cannot capture a generator's state on ROCm")
    count = max(increment + -increment % _PHILOX_STEP, _PHILOX_STEP)
    keys = next(n for n in range(_MOST_KEYS, 0, -1) if count % n == 0)
    device = torch.device("cuda", torch.cuda.current_device())
    default = default_generator(device)
    with _lock, _C._DisableTorchDispatch(), torch.autocast("cuda", enabled=False):
        row = torch.empty(1, 1, 1, 8, dtype=torch.float16, device=device)
        query, key = (row.expand(1, length, 1, 8) for length in (count // keys, keys))
        before = default.graphsafe_get_state()
        default.graphsafe_set_state(generator.graphsafe_get_state())
        try:
            attention = torch.ops.aten._efficient_attention_forward
            seed, offset = attention(query, key, key, None, None, None, None, None, 0.5, 0)[2:4]
        finally:
            default.graphsafe_set_state(before)
    # Until the capture ends, no other tensor of the graph may take this memory.
    if getattr(_captured, "capture", None) != capture:
        _captured.capture, _captured.states = capture, []
    _captured.states.append((seed, offset))
    return seed, offset
