"""Resolves the new pin, and finds out how it relates to the current one."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.version import Version

from build_tools._commands.bump.options import BumpOptions
from build_tools._recipe import values
from build_tools._recipe.model import SourceSettings
from build_tools._recipe.sources import RecipeSource
from build_tools._sources.fetch import git_pin
from build_tools._sources.git_remote import absolute_url, is_local
from build_tools._sources.history import LATEST, Commit, open_history
from build_tools._sources.releases import Releases
from build_tools._sources.url import current_hash
from build_tools._util import Cache, InputError, Reporter, counted, log
from build_tools._util.credentials import without_credentials

Relation = Literal["same", "newer", "older", "diverged", "unrelated", "unknown", "other-source"]


@dataclass(frozen=True, kw_only=True)
class Step:
    old: str
    new: str
    relation: Relation
    url: str | None = None  # where the new commit is fetched from
    recorded_url: str | None = None  # for the recipe, if the remote changes
    sha256: str | None = None
    commit_time: int | None = None
    commits: tuple[Commit, ...] = ()
    dropped_commits: tuple[Commit, ...] = ()
    releases: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def current_pin(source: RecipeSource, reporter: Reporter) -> str:
    settings = source.settings
    if settings.git:
        return git_pin(source, reporter).commit
    return settings.version or settings.sha256 or settings.path or ""


def choose_step(source: RecipeSource, pin: str | None, choices: BumpOptions, cache: Cache) -> Step:
    settings = source.settings
    if pin is not None and (not pin.strip() or pin.strip().startswith("-") or "\0" in pin):
        raise InputError(f"--pin: {pin!r} is not a commit, tag, branch, version or `{LATEST}`")
    if settings.path and choices.git is None:
        raise InputError(
            f"{source.label} is built from a folder, which has no pin. "
            "Add --git URL to move it to a repository."
        )
    if pin is None and (choices.git is None or not settings.git):
        raise InputError(f"give --pin: a commit, tag, branch, version or `{LATEST}`")
    if pin and settings.pypi and choices.git is None:
        step = _release_step(settings, pin.strip(), cache)
    elif pin and settings.url and choices.git is None:
        step = _archive_step(source, pin.strip(), cache)
    else:
        step = _git_step(source, pin and pin.strip(), choices.git, cache)
    log.debug("--pin %s is %s; its relation to %s is %s", pin, step.new, step.old, step.relation)
    _require_allowed(step, choices)
    return step


def short(pin: str) -> str:
    return pin[:12] if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", pin) else pin


def _archive_step(source: RecipeSource, pin: str, cache: Cache) -> Step:
    if pin == LATEST:
        raise InputError(f"{source.label} is an archive, so --pin must be the new archive's URL")
    url, recorded = _remote(values.option("--pin", pin, values.archive_url), source.recipe.folder)
    old, new = current_pin(source, cache.reporter), current_hash(url, cache)
    relation: Relation = "same" if old == new else "other-source"
    return Step(old=old, new=new, relation=relation, recorded_url=recorded, sha256=new)


def _release_step(settings: SourceSettings, pin: str, cache: Cache) -> Step:
    old, old_hash = settings.version, settings.sha256
    assert settings.pypi and old and old_hash
    releases = Releases(settings.pypi, cache)
    new, pinned = releases.resolve(pin), releases.pinned(old, old_hash)
    if Version(new) == Version(old) and pinned:
        return Step(old=old, new=old, relation="same", sha256=old_hash)
    file = releases.choose(new, pinned)
    warnings = [f"{file.filename} is yanked"] if file.yanked else []
    if Version(new) == Version(old):
        warnings.append(f"the index no longer has the pinned file; it has {file.filename}")
    return Step(
        old=old,
        new=new,
        relation="older" if Version(new) < Version(old) else "newer",
        sha256=file.sha256,
        releases=tuple(releases.after(old, new)),
        warnings=tuple(warnings),
    )


def _git_step(source: RecipeSource, pin: str | None, given_url: str | None, cache: Cache) -> Step:
    settings = source.settings
    current = git_pin(source, cache.reporter) if settings.git else None
    recorded, warnings = None, []
    if given_url is None:
        assert current
        url = current.url
    else:
        url, recorded = _remote(given_url, source.recipe.folder)
        if not is_local(url) and recorded != url:
            warnings.append(
                "the URL's credentials are not written to the recipe; "
                "give them to git through a credential helper or an insteadOf rule"
            )
    relation: Relation = "other-source"
    gained: tuple[Commit, ...] = ()
    dropped: tuple[Commit, ...] = ()
    with open_history(url, cache) as history:
        new = history.resolve(pin or (current.commit if current else LATEST), settings.branch)
        commit_time = history.commit_time(new)
        if current:
            elsewhere = [str(current.checkout)] if current.is_checked_out else []
            elsewhere += [current.url] if current.url != url else []
            if not history.obtain(current.commit, elsewhere):
                relation = "unknown"
            elif not history.related(current.commit, new):
                relation = "unrelated"
            else:
                gained = history.commits(new, but_not=current.commit)
                dropped = history.commits(current.commit, but_not=new)
                relation = _RELATIONS[bool(gained), bool(dropped)]
    return Step(
        old=current.commit if current else current_pin(source, cache.reporter),
        new=new,
        relation=relation,
        url=url,
        commit_time=commit_time,
        recorded_url=None if recorded == settings.git else recorded,
        commits=gained,
        dropped_commits=dropped,
        warnings=tuple(warnings),
    )


_RELATIONS: dict[tuple[bool, bool], Relation] = {
    (False, False): "same",
    (True, False): "newer",
    (False, True): "older",
    (True, True): "diverged",
}


def _remote(given: str, folder: Path) -> tuple[str, str]:
    """The URL to fetch from, and the one to record."""
    if not given.strip():
        raise InputError("--git: an empty value is not a repository's URL or path")
    given = values.option("--git", given, values.git_url)
    url = absolute_url(given, Path.cwd())
    if url != given and not given.startswith(("/", "~")):
        return url, os.path.relpath(url, folder)
    return url, without_credentials(given)


def _require_allowed(step: Step, choices: BumpOptions) -> None:
    old, new = short(step.old), short(step.new)
    if step.relation == "older" and not choices.allow_downgrade:
        count = len(step.dropped_commits)
        by = f", by {counted(count, 'commit')}" if count else ""
        raise InputError(
            f"{new} is older than the pin {old}{by}. Add --allow-downgrade if you mean that."
        )
    problems = {
        "unrelated": f"{new} shares no history with the pin {old}.",
        "unknown": f"{step.url} no longer has the pin {old}, so it cannot be compared with {new}. "
        "The branch may have been force-pushed.",
    }
    if step.relation in problems and not choices.allow_unrelated:
        raise InputError(f"{problems[step.relation]} Add --allow-unrelated to continue.")
