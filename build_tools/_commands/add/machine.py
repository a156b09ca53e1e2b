"""The machine that a fork's build scripts are told they run on."""

from collections.abc import Sequence
from pathlib import Path

from build_tools._commands.add.context import AddContext
from build_tools._commands.add.flags import NO_HALF_MACROS


def simulated_machine(
    context: AddContext, toolkit: Path | None, missing: Sequence[str]
) -> dict[str, object]:
    """For the stub of torch. `missing` has other modules that get a stub."""
    return {
        "torch": context.torch,
        "home": None if context.choices.backend == "cpu" or not toolkit else str(toolkit),
        "capability": (9, 0),
        **context.forks.torch_facts(context.archs, context.cuda),
        "archs": context.arch_names,
        "common_nvcc_flags": [*(f"-D{n}" for n in NO_HALF_MACROS), "--expt-relaxed-constexpr"],
        "missing": list(missing),
    }
