"""Finds files that Git LFS has left as pointers, in any kind of source."""

from collections.abc import Sequence

from build_tools._util.text import listing

POINTER_START = b"version https://git-lfs."


def pointer_warnings(paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    first, *others = sorted(paths)
    also = f" The same goes for {listing(others, 4)}." if others else ""
    return [f"{first} is a Git LFS pointer; its content is not fetched.{also}"]
