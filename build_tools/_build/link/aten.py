"""Which of ATen's generated functions a library needs, and which operators it ends up calling."""

import re
from collections.abc import Sequence
from pathlib import Path

from build_tools._binaries.demangle import demangle
from build_tools._toolchains.aten import on_demand_names
from build_tools._toolchains.model import Toolchain

_FUNCTION = re.compile(r"(?:at|torch|at::Tensor)::(\w+)(?:\[abi:\w+\])?\(")
_UNSHORTENED = 10_000
_SCHEMA = re.compile(rb"aten::[\w.]+\([ -~]*\) -> [ -~]+(?=\0)")


def generated_names(undefined: Sequence[str], toolchain: Toolchain) -> dict[str, str]:
    """The name of each of these symbols whose definition the bridge can add."""
    matches = {symbol: _FUNCTION.match(demangle(symbol, _UNSHORTENED)) for symbol in undefined}
    names = {symbol: match[1] for symbol, match in matches.items() if match}
    if not names or toolchain.torch_libraries:
        return {}
    known = on_demand_names(toolchain.torch_include)
    return {symbol: name for symbol, name in names.items() if name in known}


def called_operators(library: Path) -> tuple[str, ...]:
    """Their schemas. The linker keeps such a string only with a function that uses it."""
    return tuple(sorted({found.decode() for found in _SCHEMA.findall(library.read_bytes())}))
