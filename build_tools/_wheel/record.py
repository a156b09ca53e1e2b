"""The record inside each wheel: what it was built from, and what its loader needs to know."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from build_tools._backends.ascend import targets as ascend
from build_tools._backends.cuda.targets import CudaTarget
from build_tools._backends.rocm import toolchain as rocm
from build_tools._build.kernel_tables import tables_record
from build_tools._build.link.absent import AbsentFunction
from build_tools._build.link.library import Library
from build_tools._build.selftest import fake_names, selftest_modules
from build_tools._plan.model import Plan
from build_tools._toolchains.model import Toolchain
from build_tools._version import __version__

FORMAT = 1
FURTHER_RECORD_FILE = "module.json"
_FROM_PLAN = (
    "backend",
    "abi",
    "source",
    "nested",
    "patches",
    "cuda",
    "policy",
    "features",
    "archs",
    "devices",
    "units",
    "dropped",
)


def make_record(
    plan: Plan,
    toolchain: Toolchain,
    libraries: Sequence[Library],
    absent: Sequence[AbsentFunction],
) -> dict[str, Any]:
    recipe, planned = plan.recipe, plan.as_json()
    return {
        "format": FORMAT,
        "built_by": f"kernel-wheels {__version__}",
        "recipe": recipe.name,
        "wheel": recipe.wheel.name,
        "version": plan.variant.version,
        "variant": {"name": plan.variant.name, "archs": plan.variant.archs},
        "max_size_mb": recipe.wheel.max_size_mb,
        "torch": recipe.wheel.torch,
        "torch_build": toolchain.torch_build,
        **_of_library(plan, libraries[0]),
        "modules": list(plan.modules),
        **{key: planned[key] for key in _FROM_PLAN},
        "runs_on": {
            target.name: [target.number, target.newest_capability]
            for target in plan.archs
            if isinstance(target, CudaTarget)
        },
        "hip": rocm.hip_version(toolchain.compilers.include)
        if toolchain.compilers.hip_clang
        else None,
        "tables": tables_record(plan),
        "soc_patterns": ascend.soc_patterns() if plan.op_package else {},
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
        "operators": [op for library in libraries for op in _operators(plan, library)],
        "selftests": selftest_modules(plan),
    }


def further_record(record: Mapping[str, Any], plan: Plan, library: Library) -> dict[str, Any]:
    """For the loader of a module other than the library's."""
    has_code = any(unit.archs for unit in plan.units if unit.module == library.module)
    calls_gpu = any("cu" in name for name in library.linkage.needed)
    is_host_only = record["backend"] == "cuda" and not (has_code or calls_gpu)
    return {
        **record,
        **_of_library(plan, library),
        "backend": "cpu" if is_host_only else record["backend"],
        "operators": _operators(plan, library),
        "selftests": [],
        "tables": {},
    }


def _of_library(plan: Plan, library: Library) -> dict[str, Any]:
    return {
        "module": library.module,
        "namespace": plan.recipe.namespace_of(library.module),
        "library": library.path.name,
        "needed_libraries": list(library.linkage.needed),
        "attributes": dict(library.attributes),
        "signatures": list(library.signatures),
    }


def _operators(plan: Plan, library: Library) -> list[dict[str, Any]]:
    faked = fake_names(plan)
    return [
        {**dataclasses.asdict(op), "module": library.module, "has_fake": op.name in faked}
        for op in library.operators
    ]
