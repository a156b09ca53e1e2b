"""Resolves --git, --pypi or --path to a pinned source tree."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from build_tools._commands.add.options import AddOptions
from build_tools._recipe import values
from build_tools._recipe.model import SourceSettings
from build_tools._sources import local
from build_tools._sources.git_remote import absolute_url, is_local
from build_tools._sources.git_tree import GitPin, git_tree
from build_tools._sources.history import LATEST, open_history
from build_tools._sources.pypi import pypi_tree
from build_tools._sources.releases import Releases
from build_tools._sources.tree import Selection, Tree
from build_tools._util import Cache, InputError
from build_tools._util.credentials import without_credentials


@dataclass(frozen=True)
class Pinned:
    settings: SourceSettings
    tree: Tree
    url: str | None = None  # absolute, with any credentials


def pin_source(choices: AddOptions, folder: Path, cache: Cache) -> Pinned:
    """Local paths are written relative to `folder`, the recipe's folder."""
    kinds = [kind for kind in ("git", "pypi", "path") if getattr(choices, kind)]
    if len(kinds) != 1:
        raise InputError("name the fork with exactly one of --git, --pypi and --path")
    if not choices.git and (choices.pin or choices.submodule):
        raise InputError(f"{'--pin' if choices.pin else '--submodule'} needs --git")
    exclude = tuple(values.option("--exclude", glob, values.tree_path) for glob in choices.exclude)
    source = SourceSettings(exclude=exclude)
    if choices.git:
        return _from_git(replace(source, submodule=choices.submodule), choices, folder, cache)
    if choices.pypi:
        return _from_index(source, choices.pypi, cache)
    return _from_folder(source, Path(choices.path or "").expanduser().resolve(), folder)


def _from_git(source: SourceSettings, choices: AddOptions, folder: Path, cache: Cache) -> Pinned:
    url = absolute_url(values.option("--git", choices.git or "", values.git_url), Path.cwd())
    if not choices.pin:
        raise InputError(f"--git needs --pin: a commit, a tag, a branch or `{LATEST}`")
    with open_history(url, cache) as history:
        commit = history.resolve(choices.pin.strip(), None)
    written = without_credentials(url)
    if written != url:
        cache.reporter.warn("the URL's token is not saved. Store it in git's credential helper.")
    if url.startswith("/") and is_local(url):
        written = os.path.relpath(url, folder)
    tree = git_tree(GitPin.of(url, commit, None), Selection((), source.exclude), cache)
    return Pinned(replace(source, git=written, commit=commit), tree, url)


def _from_index(source: SourceSettings, requirement: str, cache: Cache) -> Pinned:
    match = re.fullmatch(r"\s*([^=<>~!\s]+)\s*(?:==\s*([^=\s]+))?\s*", requirement)
    if not match:
        raise InputError(f"--pypi: {requirement!r} must be NAME==VERSION, or NAME for the newest")
    name = values.option("--pypi", match[1], values.project_name)
    if match[2]:
        values.option("--pypi", match[2], values.version)
    releases = Releases(name, cache)
    version = releases.resolve(match[2] or LATEST)
    if not releases.has_sdist(version):
        raise InputError(f"{name} {version} has no sdist. Use --git with its repository.")
    sha256 = releases.choose(version, None).sha256
    assert sha256
    tree = pypi_tree(name, version, sha256, Selection((), source.exclude), cache)
    return Pinned(replace(source, pypi=name, version=version, sha256=sha256), tree)


def _from_folder(source: SourceSettings, root: Path, folder: Path) -> Pinned:
    if not root.is_dir():
        raise InputError(f"--path: {root} is not a folder")
    # Exclude build outputs, which would keep changing the folder's hash.
    builds = {*root.glob("*/CMakeCache.txt"), *root.glob("build/lib*"), *root.glob("*.egg-info/*")}
    ours = [folder, folder.parents[1] / "wheels", folder.parents[1] / "patches" / folder.name]
    changing = [*sorted({path.parent for path in builds}), *ours]
    exclude = [p.relative_to(root).as_posix() for p in changing if root in p.parents]
    source = replace(
        source, path=os.path.relpath(root, folder), exclude=(*source.exclude, *exclude)
    )
    selection = Selection((), source.exclude)
    tree = local.scan(root, selection)
    local.require_submodules(root, tree, selection)
    return Pinned(source, tree)
