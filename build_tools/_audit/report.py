"""The result of an audit."""

import posixpath
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from build_tools._audit.compare import Comparison
from build_tools._audit.devices import arch_order
from build_tools._audit.findings import Finding
from build_tools._binaries.linkage import CPYTHON, TORCH_CPP
from build_tools._wheel.binary import ArchCode, Binary

_KERNEL_KEYS = ("name", "size", "digest", "registers", "stack_bytes", "spills", "is_empty")


@dataclass(frozen=True, kw_only=True)
class AuditReport:
    path: Path
    size: int
    tags: tuple[str, ...]
    archs: tuple[str, ...]
    devices: tuple[str, ...]  # the devices for which every library has code
    oldest_torch: str | None  # by the C shim's symbols; None if they all predate 2.10
    oldest_platform: str | None
    operators: tuple[str, ...] | None
    findings: tuple[Finding, ...]
    binaries: tuple[Binary, ...] = field(repr=False)
    comparison: Comparison | None = None

    @property
    def ok(self) -> bool:
        return not self.errors

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def error_lines(self) -> str:
        """Each error on a new, indented line, to append to a sentence."""
        return "".join(f"\n  {finding.check}: {finding.message}" for finding in self.errors)

    @property
    def size_by_arch(self) -> Mapping[str, int]:
        return {a: sum(b.code[a].size for b in self.binaries if a in b.code) for a in self.archs}

    @property
    def code_folders(self) -> list[dict[str, Any]]:
        """The code objects outside libraries, by arch and folder."""
        groups: dict[tuple[str, str], list[ArchCode]] = {}
        for binary in self.binaries:
            for arch, code in () if binary.host else binary.code.items():
                groups.setdefault((arch, posixpath.dirname(binary.path)), []).append(code)
        return [
            {
                "arch": arch,
                "folder": folder,
                "files": len(files),
                "kernels": len({name for code in files for name in code.kernels}),
                "size": sum(code.size for code in files),
            }
            for (arch, folder), files in sorted(groups.items())
        ]

    def as_json(self, kernels: bool = False) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "path": str(self.path),
            "size": self.size,
            "tags": list(self.tags),
            "archs": list(self.archs),
            "size_by_arch": self.size_by_arch,
            "devices": list(self.devices),
            "oldest_torch": self.oldest_torch,
            "oldest_platform": self.oldest_platform,
            "operators": None if self.operators is None else list(self.operators),
            "libraries": [_binary_json(binary, kernels) for binary in self.binaries],
            "code_folders": self.code_folders,
            "findings": [asdict(finding) for finding in self.findings],
            "against": self.comparison and asdict(self.comparison),
        }


def _binary_json(binary: Binary, with_kernels: bool) -> dict[str, Any]:
    code = {arch: binary.code[arch] for arch in sorted(binary.code, key=arch_order)}
    fields = {
        "path": binary.path,
        "size": binary.size,
        "host": binary.host,
        "needed": list(binary.linkage.needed),
        "rpaths": list(binary.linkage.rpaths),
        "cpp_torch_imports": sum(bool(TORCH_CPP.match(name)) for name in binary.linkage.imports),
        "cpython_imports": sum(bool(CPYTHON.match(name)) for name in binary.linkage.imports),
        "compression": binary.compression,
        "archs": {a: {"size": own.size, "kernels": len(own.kernels)} for a, own in code.items()},
    }
    if with_kernels:
        fields["kernels"] = [
            {"arch": arch, **{key: getattr(kernel, key) for key in _KERNEL_KEYS}}
            for arch, own in code.items()
            for kernel in own.kernels.values()
        ]
    return fields
