"""Tensors inside nested arguments and results: finding, copying and overwriting them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

_ALL_ONES = 0xFF  # a NaN in the usual floating types


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is not a list, tuple or dict, with a name such as `cache[1]`."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{name}[{key!r}]" if name else str(key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{name}[{index}]")
    else:
        yield name, value


def tensors_in(value: Any, name: str = "") -> dict[str, Tensor]:
    return {path: leaf for path, leaf in leaves(value, name) if isinstance(leaf, Tensor)}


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
    """A copy of the elements' bits, so that NaNs and any dtype can be compared."""
    return tensor.detach().clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)


def copied(value: Any, device: torch.device) -> Any:
    """A copy on `device` that keeps strides, offsets and shared storage."""
    storages: dict[int, Tensor] = {}

    def copy(tensor: Tensor) -> Tensor:
        address = tensor.untyped_storage().data_ptr()
        if address not in storages:
            storages[address] = storage_bytes(tensor).to(device, copy=True)
        return _view_like(storages[address], tensor, 0)

    return mapped(value, copy)


def with_one_shifted(arguments: Any, name: str) -> Any:
    """Replaces one tensor by a copy that starts one element later in its storage."""
    chosen = tensors_in(arguments)[name]
    old = storage_bytes(chosen)
    moved = _view_like(torch.cat([old.new_zeros(chosen.element_size()), old]), chosen, 1)
    return mapped(arguments, lambda tensor: moved if tensor is chosen else tensor)


def _view_like(memory: Tensor, like: Tensor, shift: int) -> Tensor:
    view = torch.empty(0, dtype=like.dtype, device=memory.device)
    offset = like.storage_offset() + shift
    return view.set_(memory.untyped_storage(), offset, like.shape, like.stride())


def blank(arguments: Any) -> None:
    """Fills floating tensors with NaN, and others with zero, which is safe as an index."""
    for tensor in tensors_in(arguments).values():
        storage_bytes(tensor).fill_(_ALL_ONES if tensor.is_floating_point() else 0)


def poison(results: Any) -> None:
    """The allocator reuses this memory, so a correct result must not be left in it."""
    for tensor in tensors_in(results, "result").values():
        storage_bytes(tensor).fill_(_ALL_ONES)


def restore(arguments: Any, source: Any) -> None:
    for name, tensor in tensors_in(arguments).items():
        storage_bytes(tensor).copy_(storage_bytes(tensors_in(source)[name]))
