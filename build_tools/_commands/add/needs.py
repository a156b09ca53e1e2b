"""The libraries that a fork's build takes for granted, since torch or a full toolkit has them."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from build_tools._commands.add.live_code import LiveCode


def needed(code: LiveCode, linked: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Libraries to link, and conda packages to provision."""
    libraries = dict.fromkeys(linked)
    packages: dict[str, None] = {}
    for row in json.loads(Path(__file__).with_name("needs.json").read_bytes()):
        if "calls" in row and any(re.search(row["calls"], text) for text in code.texts.values()):
            libraries[row["library"]] = None
        is_included = any(item.name.startswith(tuple(row["headers"])) for item in code.outside)
        if "package" in row and (is_included or row.get("library") in libraries):
            packages[row["package"]] = None
    return tuple(libraries), tuple(packages)
