"""A recipe as TOML in one fixed form, whatever its file looked like."""

import dataclasses
from collections.abc import Mapping
from typing import Any, cast

import tomlkit

from build_tools._recipe.model import Recipe
from build_tools._recipe.reader import is_required, keys_of


def canonical_text(recipe: Recipe) -> str:
    return tomlkit.dumps(plain(recipe))


def plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = (
            (field, getattr(value, name))
            for name, (field, _) in keys_of(cast(type, type(value))).items()
        )
        return {
            field.name: plain(item)
            for field, item in fields
            if is_required(field) or (item != field.default and item != {})
        }
    if isinstance(value, Mapping):
        return {name: plain(value[name]) for name in sorted(value)}
    return [plain(item) for item in value] if isinstance(value, tuple) else value
