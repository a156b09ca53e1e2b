"""What torch's releases export, from the tables that scripts/write_shim_versions.py writes."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path

Minor = tuple[int, int]

SHIM = re.compile(r"(aoti_)?torch_")
SHIM_TABLE = Path(__file__).with_name("torch_shim.json")
WORDS_TABLE = Path(__file__).with_name("torch_words.txt")

# What may come between _Z and the first name: a vtable, a thunk, a nested or local name, const.
_MANGLED = re.compile(r"_Z(?:T[VTISWH]|G[VR]|T[hv](?:n?\d+_)+|[NZKVROLP])*(\d{0,4})")
_C_WORD = re.compile(r"_*[A-Z]*[a-z]*")


@dataclass(frozen=True)
class Shim:
    oldest: Minor  # the oldest release that the table was read from
    newest: Minor
    added: dict[str, Minor]  # `oldest` also for a function that was added before that
    removed: dict[str, Minor]


@functools.cache
def shim() -> Shim:
    table = json.loads(SHIM_TABLE.read_bytes())
    added, removed = (
        {name: _minor(release) for release, names in table[key].items() for name in names}
        for key in ("added", "removed")
    )
    releases = list(map(_minor, table["added"]))
    return Shim(min(releases), max(releases), added, removed)


def _minor(release: str) -> Minor:
    major, minor = release.split(".")
    return int(major), int(minor)


def first_word(symbol: str) -> str:
    """A C++ name's outermost namespace, class or function, or else the whole name.

    The standard library's names and those of built-in types are abbreviated. They give `std`.
    """
    if not (match := _MANGLED.match(symbol)):
        return symbol
    return symbol[match.end() : match.end() + int(match[1])] if match[1] else "std"


def family(symbol: str) -> str:
    """A key that many related symbols share: `at::` for at::empty, `mkl` for mkl_serv_free."""
    if symbol.startswith("_Z"):
        return f"{first_word(symbol)}::"
    return str(_C_WORD.findall(symbol)[0])


@functools.cache
def _families() -> frozenset[str]:
    return frozenset(WORDS_TABLE.read_text().split())


def torch_may_export(symbol: str) -> bool:
    """False only if no known release has a symbol that begins as this one does."""
    return family(symbol) in _families()
