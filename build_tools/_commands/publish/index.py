"""Adds wheels to a static package index. A published file never changes."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

from build_tools._commands.publish.catalog import (
    IndexedWheel,
    SmokeResult,
    describe_wheel,
    smoke_results,
)
from build_tools._commands.publish.pages import FILES, metadata_of, pages
from build_tools._util.errors import InputError, KernelWheelsError
from build_tools._util.files import file_sha256, replacing, require_writable, write_whole
from build_tools._util.log import log
from build_tools._util.reporter import Reporter

_CATALOG, _FORMAT = "catalog.json", 1
_Results = dict[str, list[SmokeResult]]  # by the wheel's SHA-256


@dataclass(frozen=True)
class IndexResult:
    folder: Path
    added: tuple[str, ...]
    variants: dict[str, list[str]]  # every published file, by variant

    def as_json(self) -> dict[str, Any]:
        return {"ok": True, **asdict(self), "folder": str(self.folder), "added": list(self.added)}


def index(
    wheels: str | os.PathLike[str] = "wheels",
    out: str | os.PathLike[str] | None = None,
    *,
    reporter: Reporter | None = None,
) -> IndexResult:
    """Publish the wheels and smoke reports below a folder in `out`, by default its `index/`."""
    import filelock

    folder, reporter = Path(wheels).resolve(), reporter or Reporter()
    site = Path(out or folder / "index").resolve()
    if not folder.is_dir() or folder.is_relative_to(site):
        raise InputError(f"{folder} must be a folder of wheels, outside the index")
    require_writable(site, "the index")
    if (site / "index.html").exists() and not (site / _CATALOG).exists():
        raise InputError(
            f"{site} has an index.html that kernel-wheels did not write. Choose another folder."
        )
    found = sorted(p for p in folder.rglob("*") if p.is_file() and not p.is_relative_to(site))
    wheel_files = [path for path in found if path.suffix == ".whl"]
    if not wheel_files and not (site / _CATALOG).exists():
        raise InputError(f"{folder} has no wheels")
    site.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(site / ".lock"):
        listed, smoked = _read_catalog(site)
        new = _new_wheels(wheel_files, listed, site)
        for path, wheel in new.items():
            with replacing(site / FILES / wheel.filename) as scratch:
                shutil.copyfile(path, scratch)
            write_whole(site / FILES / f"{wheel.filename}.metadata", metadata_of(wheel))
        listed += new.values()
        for sha256, result in smoke_results((p for p in found if p.suffix == ".json"), reporter):
            if any(wheel.sha256 == sha256 for wheel in listed):
                smoked[sha256] = sorted({*smoked.get(sha256, ()), result}, key=astuple)
            else:
                log.debug("ignoring a smoke result, because no wheel has the hash %s", sha256)
        _write_catalog(site, listed, smoked)
        for name, text in pages(listed, smoked):
            write_whole(site / name, text.encode(errors="replace"))
    variants: dict[str, list[str]] = {}
    for wheel in sorted(listed, key=lambda wheel: (wheel.variant, wheel.filename)):
        variants.setdefault(wheel.variant, []).append(wheel.filename)
    return IndexResult(site, tuple(wheel.filename for wheel in new.values()), variants)


def _new_wheels(files: list[Path], old: list[IndexedWheel], site: Path) -> dict[Path, IndexedWheel]:
    """All are checked before any is published."""
    hashes, new = {wheel.filename: wheel.sha256 for wheel in old}, {}
    for path in files:
        published, known = site / FILES / path.name, hashes.get(path.name)
        if known:
            log.debug("not auditing %s, because the index already lists that name", path)
            sha256 = file_sha256(path)
        else:
            new[path] = describe_wheel(path)
            hashes[path.name] = sha256 = new[path].sha256
            known = file_sha256(published) if published.exists() else sha256
        if known != sha256:
            raise KernelWheelsError(
                f"{path} has the name of another wheel, but other bytes. Nothing was published. "
                "Raise wheel.version: installers that know the old hash would refuse the file."
            )
    return new


def _read_catalog(site: Path) -> tuple[list[IndexedWheel], _Results]:
    if not (site / _CATALOG).exists():
        return [], {}
    try:
        catalog = json.loads((site / _CATALOG).read_bytes())
        if catalog["format"] != _FORMAT:
            raise InputError(f"{site} was written by a newer kernel-wheels. Upgrade kernel-wheels.")
        results = catalog["smoked"]
        smoked = {sha256: [SmokeResult(**row) for row in results[sha256]] for sha256 in results}
        return [IndexedWheel(**row) for row in catalog["wheels"]], smoked
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{site / _CATALOG} is damaged: {error}. Restore it from a backup."
        ) from error


def _write_catalog(site: Path, listed: Sequence[IndexedWheel], smoked: _Results) -> None:
    catalog = {
        "format": _FORMAT,
        "wheels": [asdict(wheel) for wheel in sorted(listed, key=lambda wheel: wheel.filename)],
        "smoked": {sha256: list(map(asdict, smoked[sha256])) for sha256 in sorted(smoked)},
    }
    write_whole(site / _CATALOG, json.dumps(catalog, indent=1).encode())
