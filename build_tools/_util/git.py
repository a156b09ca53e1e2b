"""Runs git so that the repository in which the user started us has no effect on it."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from build_tools._util.errors import FetchError
from build_tools._util.process import attempt, run, start

# Hooks, `git rebase --exec` and shell profiles set these. They would send our commands to another
# repository, change the format of a new one, or change how arguments and output are written.
_DROPPED_VARIABLES = re.compile(
    r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|CONFIG|ATTR_SOURCE"
    r"|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|SHALLOW_FILE|GRAFT_FILE"
    r"|DEFAULT_HASH|DEFAULT_REF_FORMAT|\w+_PATHSPECS|EXTERNAL_DIFF|DIFF_OPTS"
    r"|TRACE\w*|CURL_VERBOSE)"  # traces also show tokens
)
_FIXED_VARIABLES = {
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def git_environment(**extra: str) -> dict[str, str]:
    """Keeps the settings for reaching a remote: credentials, proxies, SSH and `insteadOf` rules."""
    kept = {n: value for n, value in os.environ.items() if not _DROPPED_VARIABLES.fullmatch(n)}
    defaults = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "GIT_TERMINAL_PROMPT": "0"}
    return defaults | kept | _FIXED_VARIABLES | extra


def isolated_environment(**extra: str) -> dict[str, str]:
    """For work whose result the user's settings must not change."""
    others = {n: v for n, v in os.environ.items() if n[:4] != "GIT_" or n == "GIT_EXEC_PATH"}
    return {
        **others,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        # git reads ~/.config/git/attributes even with no configuration.
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "core.attributesFile",
        "GIT_CONFIG_VALUE_0": os.devnull,
        **_FIXED_VARIABLES,
        **extra,
    }


def git(folder: Path, *arguments: str) -> str:
    return run(_command(folder, *arguments), failure=FetchError, env=git_environment())


def try_git(folder: Path, *arguments: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
    return attempt(_command(folder, *arguments), env=git_environment(**variables))


def git_output(folder: Path, *arguments: str) -> str:
    """Without the white space around it. Empty if git fails."""
    return os.fsdecode(try_git(folder, *arguments).stdout).strip()


def _command(folder: Path, *arguments: str) -> list[str | Path]:
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    # safe.bareRepository=explicit forbids finding a bare repository, but not naming it.
    bare = ["--git-dir=.", *NO_HOOKS] if is_bare and not (folder / ".git").exists() else []
    return ["git", "-C", folder, *bare, *arguments]


def read_blobs(repository: Path, object_ids: Iterable[str]) -> Iterator[bytes]:
    with start(
        _command(repository, "cat-file", "--batch"),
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
                raise FetchError(f"{repository} is damaged: git cannot read object {object_id}")
            yield content[:-1]
