"""The dependencies that a CMake project would download, and a further pin for each."""

import itertools
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from build_tools._recipe import values
from build_tools._recipe.model import FurtherSourceSettings, Recipe
from build_tools._recipe.sources import RecipeSource
from build_tools._sources.fetch import selected_tree
from build_tools._sources.git_remote import absolute_url, is_local
from build_tools._sources.history import LATEST, open_history
from build_tools._sources.tree import Tree
from build_tools._sources.url import current_hash
from build_tools._util import Cache, InputError, redact
from build_tools._util.credentials import without_credentials

_COMMAND = re.compile(
    rb'(?i)"cmd":"(FetchContent_(Declare|MakeAvailable|Populate)|ExternalProject_Add)"'
)
_PLACES = ("GIT_REPOSITORY", "URL", "SVN_REPOSITORY", "HG_REPOSITORY")


@dataclass(frozen=True)
class Download:
    name: str
    given: Mapping[str, str]  # the word after each word of its declaration
    by_fetch_content: bool

    @property
    def variable(self) -> str:
        return f"FETCHCONTENT_SOURCE_DIR_{self.name.upper()}"

    @property
    def source_name(self) -> str:
        name = re.sub(r"[^\w-]|^\W", "_", self.name.lower(), flags=re.ASCII).lstrip("_")
        try:
            return values.source_name(name)
        except ValueError:
            return f"fetched-{name}"[:64]

    @property
    def can_be_pinned(self) -> bool:
        return self.by_fetch_content and any(key in self.given for key in _PLACES[:2])

    @property
    def advice(self) -> str:
        origin = redact(next(self.given[key] for key in _PLACES if key in self.given))
        origin += f" at {self.given['GIT_TAG']}" if "GIT_TAG" in self.given else ""
        folder = f"third_party/{self.name}"
        found = f"pass --env {self.variable}={folder}" if self.by_fetch_content else "use it there"
        return (
            f"The fork's CMake files download {self.name} from {origin}, which is not pinned. "
            f"Add it to the fork as {folder}, for example as a git submodule, and {found}."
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
        if any(key in given for key in _PLACES):
            is_fetch = command.startswith("fetch")
            declared.setdefault(words[0].lower(), Download(words[0], given, is_fetch))
        if not command.endswith("declare"):
            used |= dict.fromkeys(map(str.lower, words if "available" in command else words[:1]))
    wanted = (declared[name] for name in used if name in declared)
    return (download for download in wanted if download.variable not in options)


def pin_download(
    download: Download, blank: Recipe, cache: Cache
) -> tuple[FurtherSourceSettings, Tree]:
    given, is_git = download.given, "GIT_REPOSITORY" in download.given
    url = given["GIT_REPOSITORY" if is_git else "URL"].removeprefix("file://")
    url = values.option(download.name, url, values.git_url if is_git else values.archive_url)
    if is_local(url) and not url.startswith("/"):
        raise InputError(f"{url} is relative to the fork's own remote")
    url = absolute_url(url, blank.folder)
    if is_git:
        revision = given.get("GIT_TAG", LATEST).removeprefix("origin/")
        with open_history(url, cache) as history:
            settings = FurtherSourceSettings(git=url, commit=history.resolve(revision, None))
    else:
        stated = re.fullmatch(r"(?i)sha256=([0-9a-f]{64})", given.get("URL_HASH", ""))
        sha256 = stated[1].lower() if stated else current_hash(url, cache)
        settings = FurtherSourceSettings(url=url, sha256=sha256)
    name = download.source_name
    tree = selected_tree(RecipeSource(replace(blank, sources={name: settings}), name), cache)
    written = os.path.relpath(url, blank.folder) if is_local(url) else without_credentials(url)
    return replace(settings, git=settings.git and written, url=settings.url and written), tree
