"""Three-way merges of the fork's old value, the recipe's own, and the fork's new one."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
Items = tuple[str, ...]


def merged_value(old: T, own: T, new: T) -> T:
    return new if own == old else own


def setting_name(item: str) -> str:
    """Of a macro, a flag or a requirement, without its value."""
    return re.split(r"(?<=.)(?:[=(<>!~;\[ ]|(?<=-O)\w$)", item)[0]


def merged_list(
    old: Sequence[str], own: Sequence[str], new: Sequence[str], name: Callable[[str], str] = str
) -> tuple[Items, list[str]]:
    """If the user and the fork both gave one name a value, the user's stays, with a note."""
    if tuple(own) == tuple(old):
        return tuple(new), []
    users = {name(item): item for item in own if item not in old}
    dropped = {name(item) for item in old} - {name(item) for item in own}
    merged, conflicts = [item for item in own if item in new or item not in old], []
    for index, item in enumerate(new):
        if item in old or item in merged or name(item) in dropped:
            continue
        if name(item) in users:
            conflicts.append(f"keeps your {users[name(item)]}, although the fork now has {item}")
            continue
        # The order of include folders and flags matters, so it goes after the same neighbour.
        earlier = next((other for other in reversed(new[:index]) if other in merged), None)
        later = next((other for other in new[index + 1 :] if other in merged), None)
        if earlier is not None:
            merged.insert(merged.index(earlier) + 1, item)
        else:
            merged.insert(len(merged) if later is None else merged.index(later), item)
    return tuple(merged), conflicts
