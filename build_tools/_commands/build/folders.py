"""An early check of the cache that a build will write."""

from pathlib import Path

from build_tools._recipe.values import unpassable_character
from build_tools._util.cache import Cache
from build_tools._util.errors import InputError
from build_tools._util.files import require_writable


def require_buildable_cache(cache: Cache) -> Path:
    root = str(cache.root)
    if character := unpassable_character(root) or next((c for c in ",:=" if c in root), None):
        raise InputError(
            f"the cache's path {root!r} contains {character!r}, which gcc and nvcc cannot "
            "handle. Set KERNEL_WHEELS_CACHE to another folder."
        )
    return require_writable(cache.root, "the cache")
