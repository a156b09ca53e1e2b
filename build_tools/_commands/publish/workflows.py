"""Writes the GitHub workflows into the repository that has a workspace."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

from build_tools._commands.add.pyproject import own_requirement
from build_tools._recipe.load import recipe_names
from build_tools._recipe.submodule import top_level
from build_tools._util import FetchError, InputError, Reporter, listing, redact
from build_tools._util.files import write_whole
from build_tools._util.git import git_output

_TEMPLATES = Path(__file__).with_name("templates")


def write_workflows(
    workspace: str | os.PathLike[str] = ".",
    *,
    tool: str | None = None,
    force: bool = False,
    reporter: Reporter | None = None,
) -> tuple[Path, ...]:
    """`tool` is what pip installs to get kernel-wheels; by default, this same one."""
    root, reporter = Path(workspace).resolve(), reporter or Reporter()
    names = recipe_names(root)
    try:
        top = top_level(root)
    except FetchError as error:
        raise InputError(f"{root} is not in a git repository. Run `git init` first.") from error
    settings = {
        "TOOL": tool.strip() if tool else _own_tool(root, top, reporter),
        "WORKSPACE": root.relative_to(top).as_posix(),
        "BRANCH": re.sub(r"[!+\]]", r"\\\g<0>", _default_branch(top)),  # it is a pattern there
    }
    for text in settings.values():
        if "${{" in text or not text.isprintable() or redact(text) != text:
            raise InputError(
                f"{text!r} cannot stand in a workflow: it has an expression or a secret"
            )
    files = {
        top / ".github/workflows" / template.name: _filled(template.read_text(), settings)
        for template in sorted(_TEMPLATES.glob("*.yml"))
    }
    taken = [
        p
        for p, text in files.items()
        if p.exists() and p.read_bytes().splitlines() != text.splitlines()
    ]
    if taken and not force:
        shown = listing([path.relative_to(top) for path in taken])
        raise InputError(f"{shown} has other content. Nothing was written; --force replaces it.")
    for path, content in files.items():
        write_whole(path, content)
    if unlocked := [
        name for name in names if not (root / "kernels" / name / "kernel.lock").exists()
    ]:
        reporter.warn(f"the jobs build with --locked, so build {listing(unlocked)} once first")
    return tuple(files)


def _filled(template: str, settings: dict[str, str]) -> bytes:
    """A JSON string is a YAML string too."""
    return re.sub(
        r"@([A-Z]+)@", lambda m: json.dumps(settings[m[1]], ensure_ascii=False), template
    ).encode()


def _own_tool(root: Path, top: Path, reporter: Reporter) -> str:
    required = own_requirement()
    _, is_folder, place = required.partition(" @ file://")
    if is_folder and (folder := Path(unquote(place))).is_relative_to(top):
        return "." if folder == root else f"./{os.path.relpath(folder, root)}"
    if "file://" in required:
        reporter.warn(
            "KERNEL_WHEELS names a path on this machine, which a runner lacks. Run this again "
            "with --force --tool git+URL@COMMIT."
        )
    return required


def _default_branch(top: Path) -> str:
    of_remote = git_output(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") or ""
    return of_remote.partition("/")[2] or git_output(top, "branch", "--show-current") or "main"
