"""The JSON schema of `kernel.toml`, for editors. It is made from the classes in `model`."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any

from build_tools._recipe.model import FORMAT, Recipe
from build_tools._recipe.reader import is_required, keys_of
from build_tools._recipe.values import Check

Schema = dict[str, Any]

_PLAIN: dict[type, Schema] = {
    str: {"type": ["string", "number"]},  # `torch = 2.10` is read as "2.10"
    bool: {"type": "boolean"},
    int: {"type": "integer", "minimum": 1},
    float: {"type": "number", "exclusiveMinimum": 0},
}


def recipe_schema() -> Schema:
    schema = _schema(Recipe, None)
    schema["properties"]["format"]["const"] = FORMAT
    tables = schema["properties"]
    tables["source"]["oneOf"] = tables["sources"]["additionalProperties"]["oneOf"] = [
        {"required": ["git"], "anyOf": [{"required": ["commit"]}, {"required": ["submodule"]}]},
        {"required": ["pypi", "version", "sha256"]},
        {"required": ["url", "sha256"]},
        {"required": ["path"]},
    ]
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "kernel.toml", **schema}


def _schema(hint: Any, check: Check | None) -> Schema:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    rules = getattr(check, "json_schema", {})
    if origin is tuple:  # one item may stand for a list of one
        item = _schema(arguments[0], check)
        return {"anyOf": [{"type": "array", "items": item}, item]}
    if origin is Mapping:
        value = _schema(arguments[1], None)
        return {"type": "object", "propertyNames": rules, "additionalProperties": value}
    if hint in _PLAIN:
        return _PLAIN[hint] | rules
    keys = keys_of(hint)
    return {
        "type": "object",
        "properties": {name: _key_schema(*key) for name, key in keys.items()},
        "required": [name for name, (field, _) in keys.items() if is_required(field)],
        "additionalProperties": False,
    }


def _key_schema(field: dataclasses.Field[Any], hint: Any) -> Schema:
    default = {"default": field.default} if type(field.default) in _PLAIN else {}
    return {
        "description": field.metadata["doc"],
        **_schema(hint, field.metadata["check"]),
        **default,
    }
