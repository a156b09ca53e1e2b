"""Rewrites the key tables in docs/recipes.md, and the recipe's JSON schema, from the model."""

import dataclasses
import json
import re
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from build_tools._recipe.model import FurtherSourceSettings, Recipe, SourceSettings
from build_tools._recipe.reader import is_required, keys_of
from build_tools._recipe.schema import recipe_schema

PAGE = Path(__file__).resolve().parent.parent / "docs/recipes.md"
_GENERATED = re.compile(r"(<!-- keys: scripts/write_reference.py -->\n).*(<!-- end -->)", re.DOTALL)
_TYPES = {
    str: "string",
    bool: "boolean",
    int: "whole number",
    float: "number",
    tuple: "list",
    Mapping: "table",
}


def _sections() -> Iterator[str]:
    for name, (field, hint) in keys_of(Recipe).items():
        model = next(filter(dataclasses.is_dataclass, (hint, *typing.get_args(hint))), None)
        if isinstance(model, type):
            shapes = {tuple: f"[[{name}]]", Mapping: f"[{name}.NAME]"}
            heading = shapes.get(typing.get_origin(hint), f"[{name}]")
            yield f"\n### `{heading}`\n\n{field.metadata['doc']}\n"
            yield "| Key | Type | Default | Meaning |\n|---|---|---|---|"
            shown = keys_of(SourceSettings) if model is FurtherSourceSettings else {}
            own = (item for item in keys_of(model).items() if item[0] not in shown)
            yield from (_row(key, *described) for key, described in own)
        elif typing.get_origin(hint) is Mapping:
            yield f"\n### `[{name}]`\n\n{field.metadata['doc']}"


def _row(key: str, field: dataclasses.Field[Any], hint: Any) -> str:
    default = "required" if is_required(field) else ""
    if isinstance(field.default, int) or (isinstance(field.default, str) and field.default):
        default = f"`{json.dumps(field.default)}`"
    kind = _TYPES[typing.get_origin(hint) or hint]
    return f"| `{key}` | {kind} | {default} | {field.metadata['doc']} |"


def updated(page: str) -> str:
    return _GENERATED.sub(lambda match: match[1] + "\n".join(_sections()) + "\n\n" + match[2], page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
    PAGE.with_name("recipe.schema.json").write_text(json.dumps(recipe_schema(), indent=2) + "\n")
