"""The names that the bridge's headers declare, read from the headers themselves."""

import functools
import re
from dataclasses import dataclass

from build_tools._build.layout import BRIDGE
from build_tools._cxx.declarations import functions, public_names
from build_tools._cxx.source import Source

HEADERS = BRIDGE / "include"

# The parser does not know the bridge's macros. Names that the bridge passes on count as its own.
_EXPANSIONS = {
    r"KW_BEGIN\((.*)\)": r"namespace \1 {",
    r"KW_END": "}",
    r"using [\w:]+::(\w+);": r"using \1 = void;",
    r"\w+_FOR\w+\(KW_\w+\)|\nKW_FACTORY\(.*(\n .*)*": "",
    r"KW_GPU\((\w+)\)": r"cuda\1",
    r"KW_METHOD_AS_FUNCTION\((\w+)\)": r"auto \1();",
}


@dataclass(frozen=True)
class Names:
    free: tuple[str, ...]
    members: dict[str, tuple[str, ...]]  # by class
    macros: tuple[str, ...]
    tensor_makers: frozenset[str]  # the functions and methods that return a tensor


@functools.cache
def names_in(pattern: str = "*.h") -> Names:
    """Of the headers that match."""
    paths = sorted((HEADERS / "kernel_wheels").glob(pattern))
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    macros = tuple(name for name in Source(text).macros if not name.startswith("KW_"))
    for macro, expansion in _EXPANSIONS.items():
        text = re.sub(macro, expansion, text)
    source = Source(text)
    members = public_names(source, hidden=("kernel_wheels", "std"))
    makers = (
        f.name for f in functions(source) if f.result in ("Tensor", "Tensor&", "const Tensor&")
    )
    return Names(members.pop("", ()), members, macros, frozenset(makers))
