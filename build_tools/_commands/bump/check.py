"""`bump --check`: how far behind a pin is, and whether its remote still has it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from build_tools._commands.options import Options
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import RecipeSource, source_named
from build_tools._sources.fetch import git_pin
from build_tools._sources.git_remote import absolute_url, is_local
from build_tools._sources.history import LATEST, open_history
from build_tools._sources.releases import Releases
from build_tools._sources.url import current_hash
from build_tools._util import Cache, FetchError, InputError, Reporter, counted

Status = Literal["current", "behind", "gone", "unchecked", "unpinned"]


@dataclass(frozen=True)
class PinCheck:
    name: str
    status: Status
    detail: str
    pin: str | None = None
    latest: str | None = None
    behind: int | None = None  # commits or releases
    on_remote: bool | None = None

    @property
    def ok(self) -> bool:
        return self.status not in ("gone", "unchecked")

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def check_pin(
    recipe: Recipe,
    options: Options | None = None,
    *,
    reporter: Reporter | None = None,
    source: str | None = None,
) -> PinCheck:
    """Always asks the remote. If it cannot be reached, the status is `unchecked`."""
    cache = (options or Options()).open_cache(reporter or Reporter())
    chosen = source_named(recipe, source)
    settings, url = chosen.settings, chosen.settings.git or chosen.settings.url
    if settings.path:
        return PinCheck(chosen.label, "unpinned", "it is built from a folder")
    try:
        if cache.offline and not (url and is_local(url)):
            raise FetchError("the remote cannot be asked in offline mode")
        check = _check_git if settings.git else _check_archive if url else _check_release
        return check(chosen, cache)
    except (FetchError, InputError) as error:
        pin = settings.commit or settings.version or settings.sha256
        return PinCheck(chosen.label, "unchecked", str(error), pin)


def _check_archive(source: RecipeSource, cache: Cache) -> PinCheck:
    pinned = source.settings.sha256
    found = current_hash(absolute_url(source.settings.url or "", source.recipe.folder), cache)
    if found != pinned:
        return PinCheck(
            source.label, "gone", "its URL has another file", pinned, found, None, False
        )
    detail = "its URL has the pinned file; newer archives are not looked for"
    return PinCheck(source.label, "current", detail, pinned, on_remote=True)


def _check_git(source: RecipeSource, cache: Cache) -> PinCheck:
    pin, branch = git_pin(source, cache.reporter), source.settings.branch
    with open_history(pin.url, cache) as history:
        latest, on_remote = history.resolve(LATEST, branch), history.holds(pin.commit)
        if not on_remote:
            detail = "no branch or tag of the remote contains it, so a build with no cache may fail"
            return PinCheck(source.label, "gone", detail, pin.commit, latest, None, False)
        history.obtain(pin.commit)
        behind = len(history.commits(latest, pin.commit))
        check = _found_on_remote(source, pin.commit, latest, behind, "commit")
        if ahead := len(history.commits(pin.commit, latest)):
            own = f"; the pin has {counted(ahead, 'commit')} that the followed branch lacks"
            return replace(check, detail=check.detail + own)
    return check


def _check_release(source: RecipeSource, cache: Cache) -> PinCheck:
    settings = source.settings
    assert settings.pypi and settings.version and settings.sha256
    releases = Releases(settings.pypi, cache)
    latest, file = releases.resolve(LATEST), releases.pinned(settings.version, settings.sha256)
    behind = len(releases.after(settings.version, latest))
    check = _found_on_remote(source, settings.version, latest, behind, "release")
    if file is None:
        detail = "the index lacks the pinned file"
        return replace(check, status="gone", detail=detail, on_remote=False)
    yanked = "; the pinned file is yanked" if file.yanked else ""
    return replace(check, detail=check.detail + yanked)


def _found_on_remote(
    source: RecipeSource, pin: str, latest: str, behind: int, unit: str
) -> PinCheck:
    detail = f"{counted(behind, unit)} behind" if behind else "nothing newer"
    status: Status = "behind" if behind else "current"
    return PinCheck(source.label, status, detail, pin, latest, behind, on_remote=True)
