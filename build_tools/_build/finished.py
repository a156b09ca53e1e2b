"""Wheels that were built before, found by a hash of everything that went into them."""

import functools
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from build_tools._build.inputs import input_files
from build_tools._cache import Cache
from build_tools._files import file_sha256, fingerprint
from build_tools._patches.apply import PatchResult
from build_tools._patches.patchfile import Patch
from build_tools._plan.model import Plan
from build_tools._toolchains.model import Toolchain

KIND = "wheels"
_ABOUT = "about.json"
_LOG = "build.log"
_PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Finished:
    wheel: Path
    log: Path
    schemas: tuple[str, ...]
    patches: tuple[PatchResult, ...]
    warnings: tuple[str, ...]


def key_of(plan: Plan, series: Sequence[Patch], toolchain: Toolchain) -> str | None:
    """None if something that no hash covers goes into the wheel."""
    if toolchain.origin != "provisioned" or plan.op_package:
        return None
    files = {**input_files(plan, series), **plan.sources.licenses}
    choices = {key: value for key, value in plan.as_json().items() if key != "requested_by"}
    return fingerprint(_own_code(), files, choices, plan.variant, toolchain.packages)


@functools.cache
def _own_code() -> str:
    paths = (p for p in sorted(_PACKAGE.rglob("*")) if p.is_file() and "__pycache__" not in p.parts)
    return fingerprint([(str(path.relative_to(_PACKAGE)), file_sha256(path)) for path in paths])


def recall(key: str, cache: Cache) -> Finished | None:
    if not cache.has(KIND, key):
        return None
    folder = cache.root / KIND / key
    try:
        about = json.loads((folder / _ABOUT).read_bytes())
        wheel = folder / about["wheel"]
        if file_sha256(wheel) == about["sha256"]:
            patches = (PatchResult(**p | {"files": tuple(p["files"])}) for p in about["patches"])
            schemas, warnings = tuple(about["schemas"]), tuple(about["warnings"])
            return Finished(wheel, folder / _LOG, schemas, tuple(patches), warnings)
    except (OSError, ValueError, KeyError, TypeError):
        pass
    shutil.rmtree(folder, ignore_errors=True)  # damaged, so it is built again
    return None


def keep(key: str, finished: Finished, cache: Cache) -> None:
    def fill(folder: Path) -> None:
        shutil.copyfile(finished.wheel, folder / finished.wheel.name)
        shutil.copyfile(finished.log, folder / _LOG)
        wheel = {"wheel": finished.wheel.name, "sha256": file_sha256(finished.wheel)}
        (folder / _ABOUT).write_text(json.dumps({**asdict(finished), **wheel, "log": _LOG}))

    cache.folder(KIND, key, fill)
