"""The record inside each wheel: what it was built from, and what its loader needs to know."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from build_tools._binaries.linkage import Linkage
from build_tools._build.absent import AbsentFunction
from build_tools._build.layout import library_name
from build_tools._build.operators import Operator
from build_tools._build.selftest import fake_names, selftest_modules
from build_tools._build.tables import tables_record
from build_tools._plan.model import Plan
from build_tools._targets import ascend
from build_tools._targets.cuda import CudaTarget
from build_tools._toolchains import rocm
from build_tools._toolchains.model import Toolchain
from build_tools._version import __version__

FORMAT = 1
_FROM_PLAN = (
    "backend",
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
    linkage: Linkage,
    operators: Sequence[Operator],
    attributes: Mapping[str, Any],
    absent: Sequence[AbsentFunction],
) -> dict[str, Any]:
    recipe, planned = plan.recipe, plan.as_json()
    faked = fake_names(plan)
    return {
        "format": FORMAT,
        "built_by": f"kernel-wheels {__version__}",
        "recipe": recipe.name,
        "wheel": recipe.wheel.name,
        "version": plan.variant.version,
        "variant": {"name": plan.variant.name, "archs": plan.variant.archs},
        "max_size_mb": recipe.wheel.max_size_mb,
        "torch": recipe.wheel.torch,
        "module": recipe.library.module,
        "namespace": recipe.namespace,
        "library": library_name(recipe),
        "needed_libraries": list(linkage.needed),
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
        "operators": [{**dataclasses.asdict(op), "has_fake": op.name in faked} for op in operators],
        "selftests": selftest_modules(plan),
        "attributes": dict(attributes),
    }
