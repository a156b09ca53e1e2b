"""The wheel's bill of materials, in CycloneDX. It has no date, so that builds are reproducible."""

import json
import re
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from build_tools._backends import backend_of
from build_tools._plan.model import Plan
from build_tools._recipe.model import SourceSettings
from build_tools._toolchains import wheels
from build_tools._toolchains.model import Toolchain
from build_tools._version import __version__
from build_tools._wheel.inputs import LOCAL_SOURCE, portable_recipe

SBOM_FILE = "sboms/kernel-wheels.cdx.json"

Component = dict[str, Any]


def make_sbom(plan: Plan, toolchain: Toolchain) -> bytes:
    wheel = plan.recipe.wheel
    itself = _pypi_component("wheel", {"pypi": wheel.name, "version": plan.variant.version})
    if wheel.license:
        itself["licenses"] = [{"expression": wheel.license}]
    nested = [
        _component(f"nested:{path}", path, commit)
        for path, commit in sorted(plan.sources.fork.nested.items())
    ]
    patches = [
        _component(f"patch:{patch.name}", patch.name, None, patch.sha256, "file")
        | {"properties": [{"name": "kernel-wheels:status", "value": patch.status}]}
        for patch in plan.patches
    ]
    recipe, fork = portable_recipe(plan), plan.sources.fork
    further = (_source(f"source:{n}", n, recipe.sources[n], pin) for n, pin in fork.pins.items())
    parts = [_source("fork", recipe.name, recipe.source, fork.pin), *further, *nested, *patches]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": itself, "tools": {"components": _tools(plan, toolchain)}},
        "components": parts,
        "dependencies": [{"ref": "wheel", "dependsOn": [part["bom-ref"] for part in parts]}],
    }
    document["serialNumber"] = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(document)).urn
    return json.dumps(document, indent=1).encode()


def _component(
    reference: str, name: str, version: str | None, sha256: str | None = None, kind: str = "library"
) -> Component:
    fields: Component = {"bom-ref": reference, "type": kind, "name": name, "version": version}
    fields["hashes"] = sha256 and [{"alg": "SHA-256", "content": sha256}]
    return {key: value for key, value in fields.items() if value}


def _pypi_component(reference: str, pin: Mapping[str, str]) -> Component:
    purl = f"pkg:pypi/{canonicalize_name(pin['pypi'])}@{quote(pin['version'])}"
    return _component(reference, pin["pypi"], pin["version"], pin.get("sha256")) | {"purl": purl}


def _source(reference: str, name: str, source: SourceSettings, pin: Mapping[str, str]) -> Component:
    digest = pin.get("sha256") or pin.get("tree_sha256")
    is_pypi = "pypi" in pin
    component = (
        _pypi_component(reference, pin)
        if is_pypi
        else _component(reference, name, pin.get("commit"), digest)
    )
    if (url := source.git or source.url) and url != LOCAL_SOURCE:
        url = url if "://" in url else "ssh://" + url.replace(":", "/", 1)
        kind = "vcs" if source.git else "distribution"
        component["externalReferences"] = [{"type": kind, "url": quote(url, safe="/:@%+")}]
    return component | ({"licenses": [{"expression": source.license}]} if source.license else {})


def _tools(plan: Plan, toolchain: Toolchain) -> list[Component]:
    for_generators = plan.sources.generation.packages
    gcc, nvcc = toolchain.compilers.gcc_version, toolchain.compilers.cuda_version
    programs = {"kernel-wheels": __version__, "gcc": gcc, "nvcc": nvcc}
    tools = [_component(f"tool:{n}", n, v, None, "application") for n, v in programs.items() if v]
    taken: set[str] = set()
    for file, sha256 in (*sorted(toolchain.packages.items()), *for_generators.items()):
        if file.startswith(wheels.FILE_PREFIX):
            name, version = wheels.release_of(file)
            pin = {"pypi": name, "version": version, "sha256": sha256}
            tools.append(_pypi_component("headers" if name == "torch" else f"pypi:{name}", pin))
            continue
        subdir, _, rest = file.partition("/")
        name, version, build = re.sub(r"\.(conda|tar\.bz2)$", "", rest).rsplit("-", 2)
        qualifiers = f"build={quote(build)}&channel=conda-forge&subdir={subdir}"
        purl = f"pkg:conda/{name}@{quote(version)}?{qualifiers}"
        # A cross build's target, and the generators, may each have that package too.
        other = "generate" if file in for_generators else subdir
        references = (f"conda:{name}", f"{other}:{name}", f"{subdir}:{name}")
        taken.add(reference := next(r for r in references if r not in taken))
        tools.append(_component(reference, name, version, sha256) | {"purl": purl})
    if toolchain.header_wheel:
        tools.append(_pypi_component("headers", toolchain.header_wheel))
    if plan.recipe.uses_hipify and toolchain.packages:  # otherwise it is the installed torch's
        tools.append(_pypi_component("hipify", backend_of(plan.recipe).translator.wheel))
    return tools
