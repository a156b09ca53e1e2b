"""The dependencies that a CMake project would download, as its trace shows them."""

import itertools
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from build_tools._util import redact

_COMMAND = re.compile(
    rb'(?i)"cmd":"(FetchContent_(Declare|MakeAvailable|Populate)|ExternalProject_Add)"'
)
_PLACES = ("GIT_REPOSITORY", "URL", "SVN_REPOSITORY", "HG_REPOSITORY")


@dataclass(frozen=True)
class Download:
    name: str
    origin: str
    by_fetch_content: bool

    @property
    def variable(self) -> str:
        return f"FETCHCONTENT_SOURCE_DIR_{self.name.upper()}"

    @property
    def advice(self) -> str:
        folder = f"third_party/{self.name}"
        found = f"pass --env {self.variable}={folder}" if self.by_fetch_content else "use it there"
        return (
            f"The fork's CMake files download {self.name} from {self.origin}, but a recipe builds "
            f"only files of its pin. Add it to the fork as {folder}, for example as a git "
            f"submodule, and {found}."
        )


def downloads(trace: Path, options: Collection[str]) -> Iterator[Download]:
    """Without those for which `options` names a folder."""
    declared: dict[str, Download] = {}
    used: dict[str, None] = {}
    lines = trace.read_bytes().splitlines() if trace.exists() else ()
    for line in filter(_COMMAND.search, lines):
        call = json.loads(line.decode(errors="replace"))
        command = call["cmd"].lower()
        words = [word for argument in call["args"] for word in argument.split(";") if word]
        given = dict(itertools.pairwise(words[1:]))
        if place := next((given[key] for key in _PLACES if key in given), None):
            origin = redact(place) + (f" at {given['GIT_TAG']}" if "GIT_TAG" in given else "")
            is_fetch = command.startswith("fetch")
            declared.setdefault(words[0].lower(), Download(words[0], origin, is_fetch))
        if not command.endswith("declare"):
            used |= dict.fromkeys(map(str.lower, words if "available" in command else words[:1]))
    wanted = (declared[name] for name in used if name in declared)
    return (download for download in wanted if download.variable not in options)
