"""Lets a fork include a general header of ATen or c10 that the bridge has no file for.

Forks often include more than they use. With an alias, only an API in use can fail, by its name.
"""

import re
from pathlib import Path

# The bridge header that each folder's aliases include.
FOLDERS = {
    **dict.fromkeys(("ATen", "ATen/core", "c10/core", "c10/util"), "aten.h"),
    **dict.fromkeys(("ATen/cuda", "ATen/cuda/detail", "c10/cuda"), "cuda.h"),
}
# Without an overload in std, or a macro that `#if` reads, code would compile to something else.
_CHANGES_OTHER_CODE = re.compile(r"^(namespace std\b|#\s*define \w+( +\d| *$))", re.MULTILINE)


def alias_of(bridge_header: str) -> str:
    return f"#include <kernel_wheels/{bridge_header}>\n"


def header_aliases(include: Path) -> dict[str, str]:
    """The text of each, by its name. `include` has all of torch's headers."""
    return {
        f"{folder}/{path.name}": alias_of(bridge_header)
        for folder, bridge_header in FOLDERS.items()
        for path in (include / folder).glob("*.*h")
        if not _CHANGES_OTHER_CODE.search(path.read_text(encoding="utf-8"))
    }
