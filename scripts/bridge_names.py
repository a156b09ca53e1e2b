"""The names that the bridge's headers declare, read from the headers themselves."""

import functools
import re
from dataclasses import dataclass

from build_tools._build.layout import BRIDGE
from build_tools._cxx.declarations import public_names
from build_tools._cxx.source import Source

HEADERS = BRIDGE / "include"

# The parser does not know the bridge's macros. Names that the bridge passes on count as its own.
_EXPANSIONS = {
    r"KW_BEGIN\((.*)\)": r"namespace \1 {",
    r"KW_END": "}",
    r"using [\w:]+::(\w+);": r"using \1 = void;",
    r"\w+_FOR\w+\(KW_\w+\)|(?m:^#include .*|^template <>\nstruct std::.*\n(.+\n)*)": "",
    r"(?m)^ *KW_(FROM_BLOB|IN_PLACE|OPERATOR|SCALAR_TO|ARITHMETIC|COMPARISON)\(.*(\n {8,}.*)*": "",
    r"(?m)^  KW_OPTION\(.*?, (\w+), .*": r"auto \1();",
    r"KW_GPU\((\w+)\)": r"cuda\1",
}


@dataclass(frozen=True)
class Names:
    free: tuple[str, ...]
    members: dict[str, tuple[str, ...]]  # by class
    macros: tuple[str, ...]


@functools.cache
def names_in(pattern: str) -> Names:
    """Of the headers that match."""
    paths = sorted((HEADERS / "kernel_wheels").glob(pattern))
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    macros = tuple(name for name in Source(text).macros if not name.startswith("KW_"))
    for macro, expansion in _EXPANSIONS.items():
        text = re.sub(macro, expansion, text)
    source = Source(text)
    members = public_names(source, hidden=("kernel_wheels", "std"))
    return Names(members.pop("", ()), members, macros)
