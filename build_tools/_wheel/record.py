"""Fills in the wheel's record. `_selftest/record.py` has its model."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from build_tools._backends import backend_of
from build_tools._binaries.elf import Span
from build_tools._binaries.kernels import Expansion
from build_tools._build.kernel_tables import tables_record
from build_tools._build.link.absent import AbsentFunction
from build_tools._build.link.library import Library
from build_tools._build.selftest import fake_name, fake_names, selftest_modules
from build_tools._plan.model import Plan
from build_tools._selftest import record as model
from build_tools._toolchains.model import Toolchain
from build_tools._version import __version__
from build_tools._wheel.binary import read_binary


def make_record(
    plan: Plan,
    toolchain: Toolchain,
    libraries: Sequence[Library],
    absent: Sequence[AbsentFunction],
    vendor_libraries: Iterable[str],
) -> model.Record:
    recipe, planned, variant = plan.recipe, plan.as_json(), plan.variant
    archs = None if variant.archs is None else list(variant.archs)
    linked = (f"lib{name}.so" for name in recipe.library.libraries)
    return {
        "format": model.FORMAT,
        "built_by": f"kernel-wheels {__version__}",
        "recipe": recipe.name,
        "wheel": recipe.wheel.name,
        "version": variant.version,
        "variant": {"name": variant.name, "archs": archs},
        "max_size_mb": recipe.wheel.max_size_mb,
        "torch": recipe.wheel.torch,
        "torch_build": toolchain.torch_build,
        **_module_keys(plan, libraries[0]),
        "modules": list(plan.modules),
        "backend": recipe.library.backend,
        "abi": recipe.library.abi,
        "source": planned["source"],
        "sources": planned["sources"],
        "nested": planned["nested"],
        "patches": planned["patches"],
        "cuda": plan.cuda,
        "compression": sorted({m for library in libraries for m in _compression(library.path)}),
        "policy": plan.policy,
        "features": planned["features"],
        "archs": planned["archs"],
        "devices": planned["devices"],
        "units": planned["units"],
        "dropped": planned["dropped"],
        **_backend_keys(plan, toolchain),
        "absent": [
            {
                "function": item.function.name,
                "source": item.unit.source,
                "reason": item.unit.reason,
                "adds_bindings": item.adds_bindings,
            }
            for item in absent
        ],
        "toolchain": {
            "origin": toolchain.origin,
            "gcc": toolchain.compilers.gcc_version,
            "packages": dict(sorted(toolchain.packages.items())),
        },
        "operators": _operators(plan, libraries),
        "selftests": selftest_modules(plan),
        "declared_libraries": sorted({*linked, *vendor_libraries}),
        "generated": planned["generated"],
        "generate_packages": plan.sources.generation.packages,
    }


def module_record(record: model.Record, plan: Plan, library: Library) -> model.Record:
    """For the loader of each extension module after the first."""
    has_code = any(unit.archs for unit in plan.units if unit.module == library.module)
    is_host_only = not (has_code or backend_of(plan.recipe).linker.needs_device(library.linkage))
    return {
        **record,
        **_module_keys(plan, library),
        "backend": "cpu" if is_host_only else record["backend"],
        "operators": _operators(plan, [library]),
        "selftests": [],
        "tables": {},
    }


def _compression(library: Path) -> list[str]:
    with library.open("rb") as file:
        binary = read_binary(library.name, Span.of_file(file), Expansion())
    return binary.compression if binary else []


def _backend_keys(plan: Plan, toolchain: Toolchain) -> model.BackendKeys:
    own = backend_of(plan.recipe).packaging.record_fields(plan.archs, toolchain)
    return cast(
        model.BackendKeys, {**model.EMPTY_BACKEND_KEYS, "tables": tables_record(plan), **own}
    )


def _module_keys(plan: Plan, library: Library) -> model.ModuleKeys:
    return {
        "module": library.module,
        "namespace": plan.recipe.namespace_of(library.module),
        "library": library.path.name,
        "needed_libraries": list(library.linkage.needed),
        "attributes": dict(library.attributes),
        "python_objects": list(library.python_objects),
        "signatures": list(library.signatures),
        "aten_operators": list(library.aten_operators),
        "claimed_namespaces": list(library.claimed_namespaces),
    }


def _operators(plan: Plan, libraries: Iterable[Library]) -> list[model.Operator]:
    faked = fake_names(plan)
    operators = (operator for library in libraries for operator in library.operators)
    return [op | {"has_fake": fake_name(op) in faked} for op in operators]
