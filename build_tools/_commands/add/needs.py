"""The libraries that a fork uses without naming them, since torch or a full toolkit has them."""

import json
from collections.abc import Iterable
from pathlib import Path

from build_tools._commands.add.live_code import LiveCode
from build_tools._util.log import log


def needed(code: LiveCode, linked: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Libraries to link, and conda packages to provision."""
    libraries = dict.fromkeys(linked)
    packages: dict[str, None] = {}
    for row in json.loads(Path(__file__).with_name("needs.json").read_bytes()):
        if "calls" in row and any(source.calls(row["calls"]) for source in code.sources.values()):
            log.debug("%s is linked, because the fork calls it", row["library"])
            libraries[row["library"]] = None
        is_included = any(item.name.startswith(tuple(row["headers"])) for item in code.outside)
        if "package" in row and (is_included or row.get("library") in libraries):
            packages[row["package"]] = None
    return tuple(libraries), tuple(packages)
