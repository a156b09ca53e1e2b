"""Reads TOML into frozen dataclasses, and refuses any key that they do not have."""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Bool, Float, Integer

from build_tools._recipe.values import Check, one_line
from build_tools._util import InputError, suggest

T = TypeVar("T")


class BadKeyError(Exception):
    def __init__(self, where: str, cause: str) -> None:
        super().__init__(f"{where}: {cause}")


def parse_document(path: Path, text: str, newest_format: int) -> Mapping[str, Any]:
    try:
        document = tomlkit.parse(text)
    except (TOMLKitError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_toml_advice(text)}") from error
    found = document.get("format")
    if isinstance(found, int) and found > newest_format:
        raise InputError(
            f"{path} has format {found}, and this kernel-wheels reads up to {newest_format}. "
            "Upgrade kernel-wheels."
        )
    if found != newest_format:
        raise InputError(
            f"{path}: format: the file must begin with `format = {newest_format}`, unquoted"
        )
    return document


def _toml_advice(text: str) -> str:
    if "\n<<<<<<< " in f"\n{text}":
        return ". It contains merge conflict markers."
    if any(mark in text for mark in "\u201c\u201d\u2018\u2019"):
        return ". It contains curly quotes; use straight ones."
    if "\u00a0" in text:
        return ". It contains no-break spaces; use plain ones."
    return ""


@functools.cache
def keys_of(model: type) -> dict[str, tuple[dataclasses.Field[Any], Any]]:
    """The TOML keys of a dataclass, each with its field and its type without `| None`."""
    hints, fields = typing.get_type_hints(model), dataclasses.fields(model)
    return {f.name: (f, _without_none(hints[f.name])) for f in fields if f.metadata}


def _without_none(hint: Any) -> Any:
    return typing.get_args(hint)[0] if isinstance(hint, types.UnionType) else hint


def is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING


def read_table(model: type[T], table: object, where: str = "", **given: object) -> T:
    table = _as_table(table, where)
    keys = keys_of(typing.cast(type, model))
    prefix = f"{where}." if where else ""
    for name in table:
        if name not in keys:
            raise BadKeyError(prefix + name, f"unknown key. {suggest(name, keys)}")
    for name, (field, hint) in keys.items():
        if name in table:
            given[name] = _read(hint, table[name], prefix + name, field.metadata["check"])
        elif is_required(field):
            raise BadKeyError(prefix + name, f"missing. {field.metadata['doc']}")
    return model(**given)


def _as_table(value: object, where: str) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise BadKeyError(where, f"must be a table, written [{where}]")
    return value


def _read(hint: Any, value: object, where: str, check: Check | None) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return read_table(hint, value, where)
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(
            _read(arguments[0], item, f"{where}[{index}]", check)
            for index, item in enumerate(items)
        )
    if origin is Mapping:
        return {
            read_text(name, where, check): _read(arguments[1], item, f"{where}.{name}", None)
            for name, item in _as_table(value, where).items()
        }
    if hint is str:
        return read_text(value, where, check)
    if hint is bool:
        if not isinstance(value, bool | Bool):
            raise BadKeyError(where, "must be true or false, without quotes")
        return bool(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise BadKeyError(where, "must be a positive number, without quotes")
    if hint is int and value != int(value):
        raise BadKeyError(where, "must be a whole number")
    return hint(value)


def read_text(value: object, where: str, check: Check | None) -> str:
    if isinstance(value, Float | Integer):
        value = value.as_string()  # as typed, so that 2.10 never becomes 2.1
    if not isinstance(value, str):
        raise BadKeyError(where, "must be a string")
    text = str(value).strip()
    if "\0" in text:
        raise BadKeyError(where, "must not contain a NUL character")
    if not text and check is not one_line:
        raise BadKeyError(where, "must not be empty")
    try:
        return check(text) if check else text
    except ValueError as error:
        raise BadKeyError(where, str(error)) from error
