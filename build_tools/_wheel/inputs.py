"""The recipe, its own files and its patches, as a workspace without local paths or credentials."""

import io
import os
import stat
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from build_tools._patches.patchfile import Patch
from build_tools._plan.model import Plan
from build_tools._recipe.load import load_recipe, recipe_names
from build_tools._recipe.model import Recipe, SourceSettings
from build_tools._recipe.write import canonical_text
from build_tools._sources.git_remote import is_local
from build_tools._util.credentials import without_credentials
from build_tools._util.files import File, is_executable, utf8_name
from build_tools._wheel.archive import open_wheel

INPUTS_FILE = "kernel-wheels-inputs.zip"
LOCAL_SOURCE = "a-local-source"

_Settings = TypeVar("_Settings", bound=SourceSettings)


def portable_recipe(plan: Plan) -> Recipe:
    recipe, fork = plan.recipe, plan.sources.fork
    source = _portable(recipe.source, fork.pin)
    further = {name: _portable(recipe.sources[name], pin) for name, pin in fork.pins.items()}
    wheel = replace(recipe.wheel, smoke=None, fakes=None)
    return replace(recipe, source=source, sources=further, wheel=wheel, variants=())


def _portable(source: _Settings, pin: Mapping[str, str]) -> _Settings:
    def public(url: str | None) -> str | None:
        return url and (LOCAL_SOURCE if is_local(url) else without_credentials(url))

    path = source.path and LOCAL_SOURCE
    source = replace(source, git=public(source.git), url=public(source.url), path=path)
    return replace(source, commit=pin.get("commit"), submodule=False, branch=None)


def input_files(plan: Plan, series: Sequence[Patch]) -> dict[str, File]:
    """By path in the workspace."""
    sources = plan.sources
    own = {
        "kernel.toml": File(canonical_text(portable_recipe(plan)).encode()),
        **{f"binding/{path}": sources.binding.file(path) for path in sources.binding.readable},
        **{f"python/{path}": sources.python.file(path) for path in sources.python.readable},
        **{f"smoke/{path}": file for path, file in sources.smoke_files.items()},
        **({} if sources.fakes is None else {"fakes.py": File(sources.fakes)}),
        **{path: File(content) for path, content in sources.tables.items()},
    }
    name = plan.recipe.name
    files = {f"kernels/{name}/{path}": file for path, file in own.items()}
    return files | {
        f"patches/{name}/{patch.name_in(plan.recipe)}": File(patch.text) for patch in series
    }


def inputs_archive(plan: Plan, series: Sequence[Patch]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, file in sorted(input_files(plan, series).items()):
            member = zipfile.ZipInfo(utf8_name(path))
            if member.filename != path:
                member.comment = os.fsencode(path)
            member.external_attr = (stat.S_IFREG | file.mode) << 16
            archive.writestr(member, file.content)
    return buffer.getvalue()


def extract_inputs(inputs: bytes, workspace: Path) -> Recipe:
    """Restores each file with its mode, and with its original name if that is not UTF-8."""
    (workspace / INPUTS_FILE).write_bytes(inputs)
    with open_wheel(workspace / INPUTS_FILE) as archive:
        for member in (m for m in archive.infolist() if "/.pending/" not in m.filename):
            path = Path(archive.extract(member, workspace))
            if is_executable(member.external_attr >> 16):
                path.chmod(0o755)
            if utf8_name(name := os.fsdecode(member.comment)) == member.filename:
                (workspace / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(workspace / name)
    return load_recipe("".join(recipe_names(workspace)[:1]), workspace)
