"""Adds wheels to a static package index. A published file never changes."""

import json
import os
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import filelock

from build_tools._commands.publish import catalog
from build_tools._commands.publish.catalog import CATALOG, FILES, FOREIGN_VARIANT, IndexedWheel
from build_tools._commands.publish.pages import metadata_of, pages
from build_tools._util import InputError, KernelWheelsError, Reporter, log
from build_tools._util.files import file_sha256, replacing, require_writable, write_whole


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
    """Publish the wheels and their reports below a folder in `out`, by default its `index/`."""
    folder, reporter = Path(wheels).resolve(), reporter or Reporter()
    site = Path(out or folder / "index").resolve()
    if not folder.is_dir() or folder.is_relative_to(site):
        raise InputError(f"{folder} must be a folder of wheels, outside the index")
    require_writable(site, "the index")
    if (site / "index.html").exists() and not (site / CATALOG).exists():
        raise InputError(
            f"{site} has an index.html that kernel-wheels did not write. Choose another folder."
        )
    found = sorted(p for p in folder.rglob("*") if p.is_file() and not p.is_relative_to(site))
    wheel_files = [path for path in found if path.suffix == ".whl"]
    if not wheel_files and not (site / CATALOG).exists():
        raise InputError(f"{folder} has no wheels")
    site.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(site / ".lock"):
        stored = catalog.read_catalog(site / CATALOG)
        listed, smoked = stored["wheels"], stored["smoked"]
        new = _new_wheels(wheel_files, {w["filename"]: w["sha256"] for w in listed}, site)
        for path, wheel in new.items():
            with replacing(site / FILES / path.name) as scratch:
                shutil.copyfile(path, scratch)
            write_whole(site / FILES / f"{path.name}.metadata", metadata_of(wheel))
        for wheel in (w for w in listed if not w["needs"] and w["variant"] != FOREIGN_VARIANT):
            if (published := site / FILES / wheel["filename"]).exists():
                wheel["needs"] = catalog.needs_of(published)
        listed += new.values()
        listed.sort(key=lambda wheel: wheel["filename"])
        reports, hashes = catalog.read_reports(found, reporter), {w["sha256"] for w in listed}
        built = {key: wheel for key, wheel in reports.built.items() if wheel["sha256"] in hashes}
        stored["built"] = dict(sorted((built | stored["built"]).items()))
        for sha256, result in reports.smoked:
            if sha256 not in hashes:
                log.debug("ignoring a smoke result, because no wheel has the hash %s", sha256)
            elif result not in smoked.setdefault(sha256, []):
                smoked[sha256] = sorted([*smoked[sha256], result], key=lambda r: [*r.values()])
        stored["smoked"] = dict(sorted(smoked.items()))
        write_whole(site / CATALOG, json.dumps(stored, indent=1).encode())
        for name, text in pages(stored):
            write_whole(site / name, text.encode(errors="replace"))
    variants: dict[str, list[str]] = {}
    for wheel in sorted(listed, key=lambda wheel: wheel["variant"]):
        variants.setdefault(wheel["variant"], []).append(wheel["filename"])
    return IndexResult(site, tuple(path.name for path in new), variants)


def _new_wheels(files: list[Path], hashes: dict[str, str], site: Path) -> dict[Path, IndexedWheel]:
    """All are checked before any is published. `hashes` has the listed wheels, by file name."""
    new = {}
    for path in files:
        published, known = site / FILES / path.name, hashes.get(path.name)
        if known:
            log.debug("not auditing %s, because the index already lists that name", path)
            sha256 = file_sha256(path)
        else:
            new[path] = catalog.describe_wheel(path)
            hashes[path.name] = sha256 = new[path]["sha256"]
            known = file_sha256(published) if published.exists() else sha256
        if known != sha256:
            raise KernelWheelsError(
                f"{path} has the name of another wheel, but other bytes. Nothing was published. "
                "Raise wheel.version: installers that know the old hash would refuse the file."
            )
    return new
