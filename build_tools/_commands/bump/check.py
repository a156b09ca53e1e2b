"""`bump --check`: how far behind a pin is, and whether its remote still has it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from build_tools._commands.options import Options
from build_tools._recipe.model import Recipe
from build_tools._sources.fetch import git_pin
from build_tools._sources.git_remote import is_local
from build_tools._sources.history import LATEST, open_history
from build_tools._sources.releases import Releases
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
    recipe: Recipe, options: Options | None = None, *, reporter: Reporter | None = None
) -> PinCheck:
    """Always asks the remote. If it cannot be reached, the status is `unchecked`."""
    cache = (options or Options()).open_cache(reporter or Reporter())
    source = recipe.source
    if source.path:
        return PinCheck(recipe.name, "unpinned", "it is built from a folder")
    try:
        if cache.offline and not (source.git and is_local(source.git)):
            raise FetchError("the remote cannot be asked in offline mode")
        return _check_git(recipe, cache) if source.git else _check_release(recipe, cache)
    except (FetchError, InputError) as error:
        return PinCheck(recipe.name, "unchecked", str(error), source.commit or source.version)


def _check_git(recipe: Recipe, cache: Cache) -> PinCheck:
    pin = git_pin(recipe, cache.reporter)
    with open_history(pin.url, cache) as history:
        latest, on_remote = history.resolve(LATEST, recipe.source.branch), history.holds(pin.commit)
        if not on_remote:
            detail = "no branch or tag of the remote contains it, so a build with no cache may fail"
            return PinCheck(recipe.name, "gone", detail, pin.commit, latest, None, False)
        history.obtain(pin.commit)
        behind = len(history.commits(latest, pin.commit))
        check = _found_on_remote(recipe, pin.commit, latest, behind, "commit")
        if ahead := len(history.commits(pin.commit, latest)):
            own = f"; the pin has {counted(ahead, 'commit')} that the followed branch lacks"
            return replace(check, detail=check.detail + own)
    return check


def _check_release(recipe: Recipe, cache: Cache) -> PinCheck:
    source = recipe.source
    assert source.pypi and source.version and source.sha256
    releases = Releases(source.pypi, cache)
    latest, file = releases.resolve(LATEST), releases.pinned(source.version, source.sha256)
    behind = len(releases.after(source.version, latest))
    check = _found_on_remote(recipe, source.version, latest, behind, "release")
    if file is None:
        detail = "the index lacks the pinned file"
        return replace(check, status="gone", detail=detail, on_remote=False)
    yanked = "; the pinned file is yanked" if file.yanked else ""
    return replace(check, detail=check.detail + yanked)


def _found_on_remote(recipe: Recipe, pin: str, latest: str, behind: int, unit: str) -> PinCheck:
    detail = f"{counted(behind, unit)} behind" if behind else "nothing newer"
    status: Status = "behind" if behind else "current"
    return PinCheck(recipe.name, status, detail, pin, latest, behind, on_remote=True)
