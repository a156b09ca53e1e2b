"""The names that the bridge's headers declare, read from the headers themselves."""

import functools
import re
from dataclasses import dataclass

from build_tools._build.layout import BRIDGE
from build_tools._cxx.text import without_comments

HEADERS = BRIDGE / "include"

_PUBLIC = re.compile(r"^KW_BEGIN\(.*?^KW_END|^__device__[^\n]*", re.M | re.S)
_PRIVATE = re.compile(r"^ private:.*?^\};", re.MULTILINE | re.DOTALL)
_FUNCTION = r"(?:\[\[\w+\]\] )?(?!return\b)\w[\w:<>, ]*[*&]? (?!operator\b)([A-Za-z]\w*)\("
_FREE = re.compile(
    rf"^{_FUNCTION}|^KW_METHOD_AS_FUNCTION\((\w+)\)|^(?:class|struct|enum class) (\w+)"
    r"|^using (?:\w+::)*(\w+)(?: =|;)|^(?:inline )?constexpr [^(=\n]* (\w+)(?: =|\{)",
    re.MULTILINE,
)
_MEMBER = re.compile(rf"^  {_FUNCTION}", re.MULTILINE)
_CLASS = re.compile(r"^(?:class|struct) (\w+)[^\n;]*\{\n(.*?)^\};", re.MULTILINE | re.DOTALL)
_MACRO = re.compile(r"^#define (?!KW_)(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Names:
    free: tuple[str, ...]
    members: dict[str, tuple[str, ...]]  # by class
    macros: tuple[str, ...]


@functools.cache
def names_in(header: str) -> Names:
    text = without_comments((HEADERS / "kernel_wheels" / header).read_text())
    text = re.sub(r"KW_GPU\((\w+)\)", r"cuda\1", text)
    public = _PRIVATE.sub("};", "\n".join(_PUBLIC.findall(text)))
    members = {
        name: tuple(dict.fromkeys(m for m in _MEMBER.findall(body) if m != name))
        for name, body in _CLASS.findall(public)
    }
    free = dict.fromkeys("".join(groups) for groups in _FREE.findall(public))
    return Names(tuple(free), members, tuple(dict.fromkeys(_MACRO.findall(text))))


@functools.cache
def all_names() -> Names:
    each = [names_in(path.name) for path in sorted((HEADERS / "kernel_wheels").glob("*.h"))]
    return Names(
        tuple(name for names in each for name in names.free),
        {owner: found for names in each for owner, found in names.members.items()},
        tuple(name for names in each for name in names.macros),
    )


@functools.cache
def tensor_makers() -> frozenset[str]:
    """The functions and methods that give a tensor."""
    texts = (path.read_text() for path in (HEADERS / "kernel_wheels").glob("*.h"))
    return frozenset(name for text in texts for name in re.findall(r"\bTensor&? (\w+)\(", text))
