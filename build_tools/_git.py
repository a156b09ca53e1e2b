"""Runs git with no regard for the repository that the caller happens to be in."""

import os
import subprocess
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


def git(folder: Path, *arguments: str) -> str:
    return run(["git", "-C", folder, *arguments], failure=FetchError, env=git_environment())


def try_git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return attempt(["git", "-C", folder, *arguments], env=git_environment())
