"""The public wheels and the old systems of pins.json, fetched into the cache."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from build_tools import Options, Reporter
from build_tools._sources.pypi import cached_archive
from build_tools._toolchains import conda

PINS: dict[str, Any] = json.loads(Path(__file__).with_name("pins.json").read_bytes())


def wheel(pin: Mapping[str, str], folder: Path) -> Path:
    """A link in `folder` that has the wheel's own file name."""
    name, version = pin["file"].split("-")[:2]
    link = folder / pin["file"]
    if not link.exists():
        cache = Options().open_cache(Reporter())
        link.symlink_to(cached_archive(name, version, pin["sha256"], cache).resolve())
    return link


def library_folders(packages: Mapping[str, str], folder: Path) -> list[Path]:
    """Of conda packages, installed below `folder`."""
    prefix = folder / min(packages.values())
    if not prefix.exists():
        conda.install(packages, prefix, folder)
    return [*prefix.glob("*/sysroot/lib64"), prefix / "lib"]
