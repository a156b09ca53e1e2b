"""Early checks of the folders that a build will write."""

import os
from pathlib import Path

from build_tools._cache import Cache
from build_tools._errors import InputError
from build_tools._recipe.values import unpassable_character


def require_writable(folder: Path, purpose: str) -> Path:
    """Returns the folder, or the nearest one above it that exists."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot put {purpose} in {folder}: {existing} is not a writable folder")
    return existing


def require_buildable_cache(cache: Cache) -> Path:
    root = str(cache.root)
    if character := unpassable_character(root) or next((c for c in ",:=" if c in root), None):
        raise InputError(
            f"the cache's path {root!r} holds {character!r}, which gcc and nvcc cannot work "
            "under. Set KERNEL_WHEELS_CACHE to another folder."
        )
    return require_writable(cache.root, "the cache")
