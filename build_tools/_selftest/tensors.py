"""Tensors inside nested arguments and results: finding, copying and spoiling them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

_ALL_ONES = 0xFF  # a NaN in the usual floating types


def leaves(value: Any, label: str = "") -> Iterator[tuple[str, Any]]:
    """Everything that is no list, tuple or dict, under a name such as `cache[1]`."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{label}[{key!r}]" if label else str(key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{label}[{index}]")
    else:
        yield label, value


def tensors_in(value: Any, label: str = "") -> dict[str, Tensor]:
    return {name: leaf for name, leaf in leaves(value, label) if isinstance(leaf, Tensor)}


def mapped(value: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(mapped(v, change) for v in value)
    return change(value) if isinstance(value, Tensor) else value


def storage_bytes(tensor: Tensor) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def share_storage(first: Tensor, second: Tensor) -> bool:
    address = first.untyped_storage().data_ptr()
    return address != 0 and address == second.untyped_storage().data_ptr()


def element_bytes(tensor: Tensor) -> Tensor:
    """A copy of the elements' bits, for comparing NaNs and any dtype alike."""
    return tensor.detach().clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)


def copied(value: Any, device: torch.device) -> Any:
    """A copy on `device` that keeps strides, offsets and shared storage."""
    storages: dict[int, Tensor] = {}

    def copy(tensor: Tensor) -> Tensor:
        address = tensor.untyped_storage().data_ptr()
        if address not in storages:
            storages[address] = storage_bytes(tensor).to(device, copy=True)
        return _laid_over(storages[address], tensor, 0)

    return mapped(value, copy)


def shifted(tensor: Tensor) -> Tensor:
    """A copy that starts one element later in its storage."""
    old = storage_bytes(tensor)
    new = old.new_zeros(old.numel() + tensor.element_size())
    new[tensor.element_size() :] = old
    return _laid_over(new, tensor, 1)


def _laid_over(memory: Tensor, like: Tensor, shift: int) -> Tensor:
    view = torch.empty(0, dtype=like.dtype, device=memory.device)
    offset = like.storage_offset() + shift
    return view.set_(memory.untyped_storage(), offset, like.shape, like.stride())


def blank(arguments: Any) -> None:
    """Make them useless but harmless: NaN for numbers, and zero for what may be an index."""
    for tensor in tensors_in(arguments).values():
        storage_bytes(tensor).fill_(_ALL_ONES if tensor.is_floating_point() else 0)


def poison(results: Any) -> None:
    """The allocator hands this memory out again, and a right answer must not be waiting in it."""
    for tensor in tensors_in(results, "result").values():
        storage_bytes(tensor).fill_(_ALL_ONES)


def restore(arguments: Any, source: Any) -> None:
    for name, tensor in tensors_in(arguments).items():
        storage_bytes(tensor).copy_(storage_bytes(tensors_in(source)[name]))
