"""C++ symbols in a form that a person can read, on a machine that has no toolchain."""

import ctypes
import functools
import re

# Each reference to an earlier part can double the length of the result, so a damaged symbol could
# fill the memory. A real symbol with more references is too long to show in full anyway.
_MOST_REFERENCES = 40
_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,2}_|Dp")
_LONGEST_START, _DEEPEST = 400, 12
_TOKEN = re.compile(r"\(anonymous namespace\)|operator ?(?:\(\)|[-<>=]+)|[<>()]|\w+|.")


def demangle(symbol: str, longest: int = 120) -> str:
    """What c++filt prints, or the symbol itself if it is not a C++ name. `@VERSION` is kept.

    Until it fits in `longest`, it loses its parameters, then the namespaces of its template
    arguments, then nested template arguments, and last its end.
    """
    name, at, version = symbol.partition("@")
    if not name.startswith("_Z"):
        return symbol
    text = _full_name(name) or _start_of_name(name) or name
    if len(text) > longest:
        text = _without_brackets(text, "(", 0)
    if len(text) > longest and (start := text.find("<")) > 0:
        text = text[:start] + re.sub(r"\b\w+::", "", text[start:])
    for depth in range(4, 0, -1):
        if len(text) > longest:
            text = _without_brackets(text, "<", depth)
    return (text if len(text) <= longest else f"{text[: longest - 3]}...") + at + version


def _full_name(symbol: str) -> str | None:
    library = _libstdcxx()
    if not library or len(_REFERENCE.findall(symbol)) > _MOST_REFERENCES:
        return None
    if not (address := library.__cxa_demangle(symbol.encode(errors="replace"), None, None, None)):
        return None  # it also refuses any symbol of more than 1024 characters
    text = ctypes.string_at(address).decode(errors="replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return text


def _start_of_name(symbol: str) -> str | None:
    """For a symbol that is too long: cuts it, and closes each open bracket with an E."""
    cuts = [match.end() for match in re.finditer("[E_]", symbol[:_LONGEST_START])]
    for cut in reversed(cuts):
        for closed in range(_DEEPEST):
            # The last argument is dropped, because the cut may be inside it.
            text = _full_name(symbol[:cut] + "E" * closed)
            if text and (start := re.match(r".*(, |[<(])", text)):
                return f"{start[0]}..."
    return None


def _without_brackets(text: str, opening: str, depth: int) -> str:
    """Puts `...` in place of what is inside brackets of one kind, at one depth of nesting."""
    kept: list[str] = []
    open_brackets: list[str] = []
    for token in _TOKEN.findall(text):
        if token in (")", ">") and open_brackets:
            open_brackets.pop()
        if open_brackets[depth : depth + 1] != [opening]:
            kept.append(token)
        elif kept[-1] != "...":
            kept.append("...")
        if token in ("(", "<"):
            open_brackets.append(token)
    return "".join(kept)


@functools.cache
def _libstdcxx() -> ctypes.CDLL | None:
    """Every manylinux system has this library, and c++filt is built from the same demangler."""
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return None
    library.__cxa_demangle.restype = ctypes.c_void_p
    return library
