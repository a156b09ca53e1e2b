"""Wheels that were built before, found by a hash of everything that went into them."""

import functools
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import scikit_build_core

from build_tools._patches.apply import PatchResult
from build_tools._patches.patchfile import Patch
from build_tools._plan.model import Plan
from build_tools._selftest.record import PythonObject
from build_tools._util import Cache, log
from build_tools._util.checksums import checked_folder, intact_checksums
from build_tools._util.files import file_sha256, fingerprint, sha256
from build_tools._util.tool_files import tool_fingerprint
from build_tools._wheel.inputs import input_files

KIND = "wheels"
_ABOUT = "about.json"
_LOG = "build.log"


@dataclass(frozen=True)
class Finished:
    wheel: Path
    log: Path
    schemas: tuple[str, ...]
    patches: tuple[PatchResult, ...]
    warnings: tuple[str, ...]
    known_sha256: str | None = None
    python_objects: tuple[PythonObject, ...] = ()  # by their full names

    @functools.cached_property
    def sha256(self) -> str:
        return self.known_sha256 or file_sha256(self.wheel)


def key_of(plan: Plan, series: Sequence[Patch], packages: Mapping[str, str]) -> str:
    """`packages` are the toolchain's. The key is the same on every machine."""
    sources = plan.sources
    own = {path: (sha256(f.content), f.mode) for path, f in input_files(plan, series).items()}
    trees = [tree.fingerprint for tree in (sources.fork, sources.binding, sources.python)]
    choices = {key: value for key, value in plan.as_json().items() if key != "requested_by"}
    tools = (tool_fingerprint(), scikit_build_core.__version__)
    inputs = (own, trees, sources.licenses, choices, plan.variant)
    return fingerprint(*inputs, dict(packages), sources.generation.packages, tools)


def recall(key: str, cache: Cache) -> Finished | None:
    if not (hashes := intact_checksums(cache, KIND, key)):
        return None
    folder = cache.root / KIND / key
    log.debug("reusing the wheel in %s, because it has the same inputs", folder)
    about = json.loads((folder / _ABOUT).read_bytes())
    patches = tuple(PatchResult(**p | {"files": tuple(p["files"])}) for p in about["patches"])
    name, schemas, warnings = about["wheel"], tuple(about["schemas"]), tuple(about["warnings"])
    objects = tuple(about["python_objects"])
    return Finished(folder / name, folder / _LOG, schemas, patches, warnings, hashes[name], objects)


def keep(key: str, finished: Finished, cache: Cache) -> Finished:
    """Returns the cache's copy."""

    def fill(folder: Path) -> None:
        shutil.copyfile(finished.wheel, folder / finished.wheel.name)
        shutil.copyfile(finished.log, folder / _LOG)
        about = {**asdict(finished), "wheel": finished.wheel.name, "log": _LOG}
        (folder / _ABOUT).write_text(json.dumps(about))

    name = finished.wheel.name
    folder, hashes = checked_folder(cache, KIND, key, fill, known={name: finished.sha256})
    return replace(finished, wheel=folder / name, log=folder / _LOG, known_sha256=hashes[name])
