"""Runs git with no regard for the repository that the caller happens to be in."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from build_tools._errors import FetchError
from build_tools._process import attempt, run

# Hooks and `git rebase --exec` set these, and they would redirect our commands.
_REPOSITORY_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
}


def git_environment(**extra: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return {
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        "GIT_TERMINAL_PROMPT": "0",
        **kept,
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_OPTIONAL_LOCKS": "0",
        "LC_ALL": "C",
        **extra,
    }


def isolated_environment(**extra: str) -> dict[str, str]:
    """For work whose result the user's settings must not change."""
    environment = git_environment(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", **extra)
    for name in ("GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_DEFAULT_HASH", "GIT_DIFF_OPTS"):
        environment.pop(name, None)
    return environment


def git(folder: Path, *arguments: str) -> str:
    return run(["git", "-C", folder, *arguments], failure=FetchError, env=git_environment())


def try_git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return attempt(["git", "-C", folder, *arguments], env=git_environment())


def read_blobs(repository: Path, object_ids: Iterable[str]) -> Iterator[bytes]:
    with subprocess.Popen(
        ["git", "-C", repository, "cat-file", "--batch"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=git_environment(),
    ) as process:
        assert process.stdin and process.stdout
        for object_id in object_ids:
            process.stdin.write(f"{object_id}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
            size = int(header[2]) if len(header) == 3 else -1
            content = process.stdout.read(size + 1)
            if size < 0 or len(content) != size + 1:
                raise FetchError(f"{repository} is damaged: it cannot give object {object_id}")
            yield content[:-1]
