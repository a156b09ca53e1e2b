"""Makes the fork the submodule `kernels/NAME/upstream`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from build_tools._recipe.sources import UPSTREAM
from build_tools._recipe.submodule import gitlink_path, top_level
from build_tools._util import InputError
from build_tools._util.credentials import without_credentials
from build_tools._util.git import NO_HOOKS, git, try_git
from build_tools._util.own_repository import GITLINK_MODE

_SETTINGS = (
    *NO_HOOKS,
    *("-c", "protocol.file.allow=always"),
    *("-c", "clone.defaultRemoteName=origin"),
    *("-c", "core.safecrlf=false"),  # .gitmodules is written with LF
    *("-c", "submodule.recurse=false"),
)


def require_free_path(workspace: Path, folder: Path, commit: str) -> None:
    if not workspace.is_dir() or try_git(workspace, "rev-parse", "--show-toplevel").returncode:
        raise InputError(f"--submodule needs a git repository, and {workspace} is not in one")
    linked = _gitlink(folder)
    if linked not in (None, commit) or (linked is None and (folder / UPSTREAM).exists()):
        raise InputError(
            f"{folder / UPSTREAM} exists and is not a submodule at {commit}. Move it away first."
        )


@contextmanager
def added(folder: Path, url: str, commit: str) -> Iterator[None]:
    """Adds and stages the submodule. If this or the `with` block fails, all of it is undone."""
    if _gitlink(folder) == commit:
        yield
        return
    top, path = top_level(folder), gitlink_path(folder)
    modules = top / ".gitmodules"
    before = modules.read_bytes() if modules.exists() else None
    staged = git(top, "ls-files", "--stage", "--", modules.name).split()
    store = top / git(top, "rev-parse", "--git-path", f"modules/{path}").removesuffix("\n")
    had_store = store.exists()
    clean = without_credentials(url)
    # The token is sent to the remote, but is not saved in .gitmodules or git's configuration.
    rewrite = ("-c", f"url.{url}.insteadOf={clean}") if clean != url else ()
    settings = (*rewrite, *_SETTINGS)
    try:
        git(top, *settings, "submodule", "--quiet", "add", "--", clean, path)
        if try_git(top / path, "cat-file", "-e", commit).returncode:
            git(top / path, *settings, "fetch", "--quiet", "origin", commit)
        git(top / path, *settings, "checkout", "--quiet", "--detach", commit)
        git(top, "update-index", "--cacheinfo", GITLINK_MODE, commit, path)
        yield
    except BaseException:
        try_git(top, "update-index", "--force-remove", "--", path, modules.name)
        try_git(top, "config", "--remove-section", f"submodule.{path}")
        shutil.rmtree(top / path, ignore_errors=True)
        if not had_store:
            shutil.rmtree(store, ignore_errors=True)
        if before is None:
            modules.unlink(missing_ok=True)
        else:
            modules.write_bytes(before)
        if staged:
            try_git(top, "update-index", "--add", "--cacheinfo", *staged[:2], modules.name)
        raise


def _gitlink(folder: Path) -> str | None:
    if not folder.is_dir():
        return None
    fields = try_git(folder, "ls-files", "--stage", "--", UPSTREAM).stdout.split()
    return fields[1].decode() if fields[:1] == [GITLINK_MODE.encode()] else None
