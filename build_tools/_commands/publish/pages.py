"""The index's files: PEP 503 and PEP 691 listings for each variant, and a page for people."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from build_tools._audit.claims import machine_of
from build_tools._backends import device_backends
from build_tools._commands.publish.catalog import FILES, Catalog, IndexedWheel

_API = {"api-version": "1.1"}


def metadata_of(wheel: IndexedWheel) -> bytes:
    return wheel["metadata"].encode(errors="surrogateescape")


def pages(catalog: Catalog) -> Iterator[tuple[str, str]]:
    """Paths and texts. A project's page comes before the lists that link to it."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def both_formats(folder: str, template: str, data: object) -> Iterator[tuple[str, str]]:
        yield f"{folder}/index.json", json.dumps(data, indent=1)
        yield f"{folder}/index.html", templates.get_template(template).render(data)

    newest_first = sorted(
        catalog["wheels"], key=lambda wheel: Version(wheel["version"]), reverse=True
    )
    variants: dict[str, dict[str, list[IndexedWheel]]] = {}
    for wheel in sorted(newest_first, key=lambda wheel: (wheel["variant"], wheel["project"])):
        variants.setdefault(wheel["variant"], {}).setdefault(wheel["project"], []).append(wheel)
    for variant, projects in variants.items():
        for name, listed in projects.items():
            versions = list(dict.fromkeys(wheel["version"] for wheel in listed))
            files = list(map(_file, listed))
            project = {"meta": _API, "name": name, "versions": versions, "files": files}
            yield from both_formats(f"{variant}/{name}", "project.html", project)
        root = {"meta": _API, "projects": [{"name": name} for name in projects]}
        yield from both_formats(variant, "variant.html", root)
    overview = templates.get_template("overview.html")
    projects_by_name = sorted({wheel["project"] for wheel in newest_first if wheel["needs"]})
    data = {"variants": variants, "smoked": catalog["smoked"], "projects": projects_by_name}
    functions = {"devices": _devices, "driver": _driver, "hosts": _hosts}
    yield "index.html", overview.render(data | functions, files=FILES)


def _hosts(wheel: IndexedWheel) -> list[str]:
    tags = parse_wheel_filename(wheel["filename"])[3]
    return sorted(set(filter(None, (machine_of(tag.platform) for tag in tags))))


def _devices(wheel: IndexedWheel) -> list[tuple[str, str]]:
    """Each with the names of its products."""
    vendors = [backend.targets for backend in device_backends().values()]
    return [
        (device, next(filter(None, (vendor.product_names(device) for vendor in vendors)), ""))
        for device in wheel["devices"]
    ]


def _driver(wheel: IndexedWheel) -> str | None:
    if not (needs := wheel["needs"]) or needs["backend"] not in device_backends():
        return None
    has_machine_code = not needs["archs"] or any("compute_" not in a for a in needs["archs"])
    return device_backends()[needs["backend"]].packaging.oldest_driver(
        needs["cuda"], has_machine_code, needs["compression"]
    )


def _file(wheel: IndexedWheel) -> dict[str, Any]:
    return {
        "filename": wheel["filename"],
        "url": f"../../{FILES}/{quote(wheel['filename'])}",
        "hashes": {"sha256": wheel["sha256"]},
        "size": wheel["size"],
        "core-metadata": {"sha256": hashlib.sha256(metadata_of(wheel)).hexdigest()},
        **({"requires-python": python} if (python := wheel["requires_python"]) else {}),
    }
