"""The plan as a value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from build_tools._backends.protocol import OpPackage
from build_tools._backends.step import Unit as Unit
from build_tools._backends.target import Device, DroppedArch, Target
from build_tools._patches.apply import PatchResult
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import BINDING_PREFIX, Recipe
from build_tools._sources.tree import Tree
from build_tools._toolchains.platforms import this_platform
from build_tools._util.files import File


@dataclass(frozen=True)
class Generated:
    """What one `[[generate]]` command did."""

    run: tuple[str, ...]
    files: tuple[str, ...]  # those that it made, changed or deleted
    digest: str  # of their names and contents

    def as_json(self) -> dict[str, Any]:
        return {"run": list(self.run), "files": list(self.files), "digest": self.digest}


@dataclass(frozen=True)
class Generation:
    steps: tuple[Generated, ...] = ()
    toolchains: Mapping[str, LockedToolchain] = field(default_factory=dict)  # as in the lock

    @property
    def files(self) -> frozenset[str]:
        return frozenset(path for step in self.steps for path in step.files)

    @property
    def packages(self) -> dict[str, str]:
        return dict(
            sorted(p for pinned in self.toolchains.values() for p in pinned.packages.items())
        )


@dataclass(frozen=True)
class Sources:
    """The patched fork and the recipe's own folders, under the names that a recipe uses."""

    fork: Tree
    binding: Tree
    python: Tree
    smoke: Mapping[str, bytes] = field(default_factory=dict)
    fakes: bytes | None = None
    tables: Mapping[str, bytes] = field(default_factory=dict)  # the recipe's own, by path
    licenses: Mapping[str, bytes] = field(default_factory=dict)  # from other archives, by name
    smoke_executables: frozenset[str] = frozenset()
    generation: Generation = field(default_factory=Generation)  # `fork` has its files

    @property
    def compilable(self) -> tuple[str, ...]:
        return (*self.fork.readable, *(BINDING_PREFIX + path for path in self.binding.readable))

    @property
    def smoke_files(self) -> dict[str, File]:
        return {p: File(content, p in self.smoke_executables) for p, content in self.smoke.items()}

    def locate(self, name: str) -> tuple[Tree, str]:
        if f"{name}/".startswith(BINDING_PREFIX):
            return self.binding, name[len(BINDING_PREFIX) :] or "."
        return self.fork, name

    def read(self, name: str) -> bytes:
        tree, path = self.locate(name)
        return tree.read(path)


@dataclass(frozen=True)
class DroppedUnit:
    source: str
    reason: str
    feature: str | None
    include: tuple[str, ...]
    provides: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return {"kind": "unit", "source": self.source, "reason": self.reason}


@dataclass(frozen=True)
class KernelTable:
    name: str
    arch: str
    origin: str  # the CSV, in the fork or in the recipe's folder
    from_fork: bool
    folder: str  # of its code objects
    rows: tuple[Mapping[str, str], ...]

    def as_json(self) -> dict[str, Any]:
        described = {"name": self.name, "arch": self.arch, "csv": self.origin}
        return {**described, "from_fork": self.from_fork, "rows": len(self.rows)}


@dataclass(frozen=True)
class Variant:
    name: str  # also its folder in an index
    version: str  # the wheel's
    archs: tuple[str, ...] | None  # what was asked for, unless that equals the recipe's own archs


@dataclass(frozen=True)
class Plan:
    recipe: Recipe = field(repr=False)
    sources: Sources = field(repr=False)
    patches: tuple[PatchResult, ...]
    cuda: str | None
    policy: str
    features: tuple[str, ...]
    requested: tuple[Target, ...]
    requested_by: str
    archs: tuple[Target, ...]
    units: tuple[Unit, ...]
    dropped_units: tuple[DroppedUnit, ...]
    dropped_archs: tuple[DroppedArch, ...]
    devices: tuple[Device, ...]
    notes: tuple[str, ...]
    python_files: Mapping[str, str] = field(repr=False)  # path in the wheel -> path in the fork
    license_files: tuple[str, ...]
    variant: Variant
    tables: tuple[KernelTable, ...] = ()
    op_package: OpPackage | None = None
    archives: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # `[link]`
    hipified: frozenset[tuple[str, str]] = frozenset()  # units, by module and source
    platform: str = field(default_factory=this_platform)  # the host CPU that the wheel is for

    @property
    def ok(self) -> bool:
        """False if a patch would stop the build."""
        return not any(patch.blocks for patch in self.patches)

    @property
    def modules(self) -> tuple[str, ...]:
        """Those that have a unit to compile; the library's is the first."""
        compiled = {unit.module for unit in self.units}
        return tuple(module for module in self.recipe.modules if module in compiled)

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.recipe.name,
            "ok": self.ok,
            "variant": self.variant.name,
            "version": self.variant.version,
            "backend": self.recipe.library.backend,
            "platform": self.platform,
            "abi": self.recipe.library.abi,
            "source": dict(self.sources.fork.pin),
            "sources": {name: dict(pin) for name, pin in self.sources.fork.pins.items()},
            "nested": dict(self.sources.fork.nested),
            "patches": [patch.as_json() for patch in self.patches],
            "generated": [step.as_json() for step in self.sources.generation.steps],
            "hipified": sorted({source for _, source in self.hipified}),
            "cuda": self.cuda,
            "policy": self.policy,
            "features": {name: name in self.features for name in self.recipe.features},
            "requested": [target.name for target in self.requested],
            "requested_by": self.requested_by,
            "archs": [target.name for target in self.archs],
            "devices": [device.as_json() for device in self.devices],
            "units": [unit.as_json() for unit in self.units],
            "dropped": [arch.as_json() for arch in self.dropped_archs]
            + [unit.as_json() for unit in self.dropped_units],
            "tables": [table.as_json() for table in self.tables],
            "op_package": self.op_package and self.op_package.as_json(),
            "notes": list(self.notes),
        }
