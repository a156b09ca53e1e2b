"""Reads ATen's operators from the headers that torch generates for them.

Each function and method there follows a comment with its schema, in a fixed layout, so this reads
lines and builds no syntax tree.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from build_tools._util.schemas import split_items

_ENTRY = re.compile(
    r"^// (aten::.*)\ninline (.*?) (Tensor::)?(\w+)\((.*)\)(?: const)? \{$", re.MULTILINE
)
_METHOD_DECLARATION = re.compile(r"^  \S.*? (\w+)\((.*)\) const;$", re.MULTILINE)
_SCHEMA = re.compile(r"aten::(\w+)(?:\.(\w+))?\((.*?)\) -> (.*)")
_WRITTEN_ALIAS = re.compile(r"Tensor\((\w+)!")


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    default: str = ""


@dataclass(frozen=True)
class Schema:
    text: str
    name: str
    overload: str
    arguments: tuple[str, ...]
    returned: tuple[str, ...]  # the arguments that it writes and then returns

    @property
    def operator(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name


@dataclass(frozen=True)
class AtenFunction:
    """One of the C++ spellings of an operator."""

    schema: Schema
    result: str
    name: str
    parameters: tuple[Parameter, ...]
    is_method: bool


def aten_functions(header: str) -> Iterator[AtenFunction]:
    """From the text of an `ATen/ops/NAME.h`, or of `ATen/core/TensorBody.h`."""
    # Only a method's declaration has its defaults.
    declared = ((name, _parameters(listed)) for name, listed in _METHOD_DECLARATION.findall(header))
    with_defaults = {
        (name, tuple(replace(one, default="") for one in parameters)): parameters
        for name, parameters in declared
    }
    for schema, result, scope, name, listed in _ENTRY.findall(header):
        parameters = _parameters(listed)
        parameters = with_defaults.get((name, parameters), parameters)
        yield AtenFunction(parse_schema(schema), result, name, parameters, bool(scope))


def parse_schema(text: str) -> Schema:
    match = _SCHEMA.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not the schema of an ATen operator")
    name, overload, listed, results = match.groups(default="")
    items = [item.partition("=")[0] for item in split_items(listed) if item not in ("", "*")]
    names = tuple(item.split()[-1] for item in items)
    aliases = zip(map(_WRITTEN_ALIAS.match, items), names, strict=True)
    written = {alias[1]: argument for alias, argument in aliases if alias}
    returned = tuple(written[alias] for alias in _WRITTEN_ALIAS.findall(results))
    return Schema(text, name, overload, names, returned)


def _parameters(listed: str) -> tuple[Parameter, ...]:
    # The only comma inside a type is that of `std::array<bool,N>`, and no space follows it.
    return tuple(_parameter(item) for item in listed.split(", ") if item)


def _parameter(text: str) -> Parameter:
    typed, _, default = text.partition("=")
    kind, _, name = typed.rpartition(" ")
    return Parameter(kind, name, default)
