"""Writes a source package with the recipe, its patched fork and this tool, and reads one back."""

import gzip
import io
import json
import os
import tarfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import tomlkit

from build_tools._commands.options import Options
from build_tools._commands.plan.own_files import with_own_files
from build_tools._commands.plan.plan import Planned, prepare, request_for
from build_tools._commands.publish.requirements import tool_requirements
from build_tools._patches.apply import PatchResult, require_unblocked
from build_tools._patches.patchfile import read_series
from build_tools._plan.make import make_plan
from build_tools._plan.model import Generated, Generation
from build_tools._recipe.load import load_recipe, recipe_names
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import Recipe
from build_tools._sources.local import read_files
from build_tools._sources.pypi import other_licenses
from build_tools._sources.sync import EPOCH
from build_tools._util import Reporter
from build_tools._util.files import File, replacing, require_writable
from build_tools._util.tool_files import tool_files
from build_tools._wheel.inputs import input_files
from build_tools._wheel.metadata import core_metadata, file_name_of

MANIFEST = "source.json"


def sdist(
    recipe: Recipe,
    options: Options | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    reporter: Reporter | None = None,
) -> Path:
    """Write it into `out`, by default the workspace's `wheels/`."""
    options, reporter = options or Options(), reporter or Reporter()
    folder = Path(out or recipe.workspace / "wheels").resolve()
    require_writable(folder, "the sdist")
    planned = prepare(recipe, options, reporter)
    plan, fork = planned.plan, planned.plan.sources.fork
    require_unblocked(plan.patches)
    manifest = {
        "pin": fork.pin,
        "pins": fork.pins,
        "nested": fork.nested,
        "files": fork.files,
        "links": fork.links,
        "executables": sorted(fork.executables),
        "patches": [asdict(result) for result in planned.applied],
        "generation": asdict(plan.sources.generation),
    }
    licenses = other_licenses(recipe, options.open_cache(reporter))
    system = {
        "requires": tool_requirements(),
        "build-backend": "build_tools.backend",
        "backend-path": ["."],
    }
    texts = {
        "PKG-INFO": core_metadata(recipe, recipe.wheel.version) + b"Dynamic: License-File\n",
        "pyproject.toml": tomlkit.dumps({"build-system": system}).encode(),
        MANIFEST: json.dumps(manifest).encode(),
        **{f"licenses/{name}": text for name, text in licenses.items()},
        **{f"build_tools/{path}": content for path, content in tool_files().items()},
    }
    if recipe.lock_path.exists():
        texts[f"kernels/{recipe.name}/kernel.lock"] = recipe.lock_path.read_bytes()
    files = {
        **{path: File(text) for path, text in texts.items()},
        **input_files(plan, planned.series),
        **{f"source/{path}": fork.file(path) for path in fork.files},
    }
    name = f"{file_name_of(recipe)}-{recipe.wheel.version}"
    _write_archive(folder / f"{name}.tar.gz", name, files)
    return folder / f"{name}.tar.gz"


def planned_from_sdist(root: Path, options: Options, reporter: Reporter) -> Planned:
    """This needs neither git nor the network."""
    recipe = load_recipe(recipe_names(root)[0], root)
    manifest = json.loads((root / MANIFEST).read_bytes())
    # Links and modes come from the manifest, because installers unpack them in different ways.
    fork = replace(
        read_files(root / "source", manifest["files"], manifest["links"]),
        pin=manifest["pin"],
        pins=manifest.get("pins", {}),
        nested=manifest["nested"],
        executables=frozenset(manifest["executables"]),
    )
    applied = tuple(
        PatchResult(**row | {"files": tuple(row["files"])}) for row in manifest["patches"]
    )
    licenses = {name: (root / "licenses" / name).read_bytes() for name in recipe.licenses}
    generation = _generation(**manifest.get("generation", {"steps": [], "toolchains": {}}))
    sources = replace(with_own_files(recipe, fork), licenses=licenses, generation=generation)
    plan = make_plan(recipe, sources, applied, request_for(recipe, options))
    return Planned(plan, None, read_series(recipe, reporter), applied)


def _generation(steps: list[dict[str, Any]], toolchains: dict[str, Any]) -> Generation:
    """The sdist has the generated files, so its build runs no command."""
    return Generation(
        tuple(Generated(tuple(s["run"]), tuple(s["files"]), s["digest"]) for s in steps),
        {
            name: LockedToolchain(specs=tuple(pinned["specs"]), packages=pinned["packages"])
            for name, pinned in toolchains.items()
        },
    )


def _write_archive(path: Path, top: str, files: Mapping[str, File]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for name, source in sorted(files.items()):
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mode, member.mtime = len(source.content), source.mode, EPOCH
            archive.addfile(member, io.BytesIO(source.content))
