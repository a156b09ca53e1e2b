"""Finds what another wheel has already taken: a module, an operator or a file."""

import csv
import os
import re
from pathlib import Path

import torch

from ._operators import schema_name
from ._record import Record

_MARK = "sboms/kernel-wheels.cdx.json"  # in the .dist-info of every wheel that the tool builds


def named(record: Record) -> str:
    return f"{record['wheel']} {record['version']}"


def operator_clash(record: Record, loaded: list[Record]) -> str | None:
    """Asked before the library is opened, since torch would end the process if that clashed."""
    for operator in (op for op in record["operators"] if op["module"] == record["module"]):
        namespace, (name, _, overload) = operator["namespace"], schema_name(operator).partition(".")
        found = torch._C._jit_get_schemas_for_operator(f"{namespace}::{name}")
        if any(operator["bridged"] or schema.overload_name == overload for schema in found):
            owner = next((other for other in loaded if _defines(other, namespace, name)), None)
            who = f"{owner['module']} of {named(owner)}" if owner else "another library"
            return f"{who} has already defined torch.ops.{namespace}.{name}"
    for namespace in record["claimed_namespaces"]:
        try:
            torch.library.Library(namespace, "DEF")._destroy()  # type: ignore[no-untyped-call]
        except RuntimeError:
            return (
                f"another library has a TORCH_LIBRARY for torch.ops.{namespace} too. To share the "
                "namespace, all but one must use TORCH_LIBRARY_FRAGMENT"
            )
    return None


def _defines(record: Record, namespace: str, name: str) -> bool:
    return any(
        (op["module"], op["namespace"], schema_name(op).partition(".")[0])
        == (record["module"], namespace, name)
        for op in record["operators"]
    )


def file_clash(record: Record, folder: Path) -> str | None:
    """An installer lets one wheel overwrite another's files without a word."""
    site = folder.parents[record["module"].count(".")]
    infos = (name for name in os.listdir(site) if name.endswith(".dist-info"))  # noqa: PTH208
    ours = [name for name in infos if os.path.exists(f"{site}/{name}/{_MARK}")]  # noqa: PTH110
    project = re.sub(r"[-_.]+", "_", record["wheel"]).lower()
    own = next((name for name in ours if name.partition("-")[0].lower() == project), None)
    if own is None or len(ours) == 1:
        return None
    files = _installed_files(site / own)
    for other in (name for name in ours if name.partition("-")[0].lower() != project):
        theirs = _installed_files(site / other)
        if path := next((p for p in files if theirs.get(p, files[p]) != files[p]), None):
            name = other.removesuffix(".dist-info").replace("-", " ", 1)
            return (
                f"{name} also installs {path}, with other content. Uninstall both, and install "
                "one. To share a package, let only one wheel ship that file"
            )
    return None


def _installed_files(info: Path) -> dict[str, str]:
    """Each one's hash. A system's package manager may leave the list out."""
    if not (info / "RECORD").exists():
        return {}
    with (info / "RECORD").open(encoding="utf-8", newline="") as file:
        return {row[0]: row[1] for row in csv.reader(file) if row[1:] and row[1]}
