"""The fork's own scripts that its build started, as commands that could run in any copy of it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from build_tools._commands.add.context import without_secrets
from build_tools._commands.add.scratch import Scratch
from build_tools._recipe.model import GenerateSettings


def started_scripts(scratch: Scratch) -> Iterator[GenerateSettings]:
    """Those of the last run, in order."""
    own = scratch.environment({})
    for event in scratch.events("started"):
        if command := _portable(event, scratch.root, own):
            yield command


def _portable(
    event: Mapping[str, Any], root: Path, own: Mapping[str, str]
) -> GenerateSettings | None:
    cwd = Path(event["cwd"])
    if not cwd.is_relative_to(root):
        return None
    inside = re.compile(rf"{re.escape(str(root))}(/[^\s:;,'\"]*)?")

    def relative(text: str) -> str:
        return inside.sub(lambda path: os.path.relpath(path[0], cwd), text)

    words = [relative(word) for word in event["words"]]
    if event["words"][0].startswith(f"{root}/") and "/" not in words[0]:
        words[0] = f"./{words[0]}"
    # A recipe's strings are trimmed, and it must not name this machine's folders.
    if " " in words[0] or any(not w or w != w.strip() or str(root.parent) in w for w in words):
        return None
    given = event["env"]
    ignored = ("KERNEL_WHEELS_", "SHLVL", "CMAKE_", "_")
    env = without_secrets(
        {n: v for n, v in given.items() if n not in own and not n.startswith(ignored)}
    )
    folders = (cwd / folder for folder in given.get("PYTHONPATH", "").split(os.pathsep) if folder)
    inherited = {cwd / folder for folder in own["PYTHONPATH"].split(os.pathsep)}
    if added := [
        relative(str(f)) for f in folders if f.is_relative_to(root) and f not in inherited
    ]:
        env["PYTHONPATH"] = os.pathsep.join(added)
    env = {name: value for name, value in env.items() if name.isidentifier() and name.isascii()}
    return GenerateSettings(run=tuple(words), cwd=cwd.relative_to(root).as_posix(), env=env)
