"""Writes a recipe as TOML in a canonical form, without its comments and default values."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tomlkit

from build_tools._recipe.model import Recipe
from build_tools._recipe.reader import is_required


def canonical_text(recipe: Recipe) -> str:
    return tomlkit.dumps(plain(recipe))


def plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = ((f, getattr(value, f.name)) for f in dataclasses.fields(value) if f.metadata)
        return {
            field.name: plain(item)
            for field, item in fields
            if is_required(field) or (item != field.default and item != {})
        }
    if isinstance(value, Mapping):
        return {name: plain(value[name]) for name in sorted(value)}
    return [plain(item) for item in value] if isinstance(value, tuple) else value
