"""Whether an Ascend wheel fits this torch and NPU. It ships in the wheel."""

from __future__ import annotations

import os
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from build_tools._selftest.record import Record

DEVICE_TYPE, DEVICE_KIND = "npu", "NPU"
_SEARCH_PATH = "ASCEND_CUSTOM_OPP_PATH"


def before_loading(record: Record, folder: Path) -> str | None:
    """CANN finds a custom operator's tiling and kernels only through that variable."""
    for vendor in folder.glob("op_package/vendors/*"):
        entries = list(filter(None, os.environ.get(_SEARCH_PATH, "").split(":")))
        others = [entry for entry in entries if Path(entry).resolve() != vendor.resolve()]
        if ":" in str(vendor):
            return f"is installed in {vendor}, but {_SEARCH_PATH} cannot name a path with a colon."
        if problem := _older_cann(vendor) or _shadowing(vendor, others):
            return problem
        if others == entries and hasattr(torch, "npu") and torch.npu.is_initialized():
            warnings.warn(
                f"{record['wheel']} is imported after the NPU has started, so CANN may not find "
                f"its kernels. Import it earlier, or add {vendor} to {_SEARCH_PATH}.",
                RuntimeWarning,
                stacklevel=1,
            )
        os.environ[_SEARCH_PATH] = ":".join([str(vendor), *others])
    return None


def _older_cann(vendor: Path) -> str | None:
    if not (home := os.environ.get("ASCEND_HOME_PATH")):
        return None
    built = _version(vendor / "version.info")
    here = _version(Path(home, "compiler/version.info"))
    here = here or _version(Path(home, "share/info/runtime/version.info"))
    if built and here and here < built:
        return "needs CANN {}.{} or newer, but {} is CANN {}.{}.".format(*built, home, *here)
    return None


def _version(path: Path) -> tuple[int, int] | None:
    text = path.read_bytes() if os.access(path, os.R_OK) else b""
    match = re.search(rb'(?m)^(?:V|custom_opp_compiler_v)ersion="?(\d+)\.(\d+)', text)
    return (int(match[1]), int(match[2])) if match else None


def _shadowing(vendor: Path, others: list[str]) -> str | None:
    """CANN runs the first operator of a name, also for callers that pass other arguments."""
    own = _operators(vendor)
    for other in others:
        if shared := sorted(own & _operators(Path(other))):
            return (
                f"has the operator {shared[0]}, and so has {other} in {_SEARCH_PATH}; one would "
                "replace the other. Remove that entry, or build with another op_package.prefix."
            )
    return None


def _operators(vendor: Path) -> set[str]:
    return {path.name for path in vendor.glob("op_impl/ai_core/tbe/kernel/ascend*/*")}


def machine_problem(record: Record) -> str | None:
    return None if hasattr(torch, "npu") else "needs torch-npu and an NPU."


def match_device(record: Record, device: Any) -> tuple[str, str, list[str], str | None]:
    soc, patterns = device.name.lower().removeprefix("ascend"), record["soc_patterns"]
    generation = next((g for g, text in patterns.items() if re.fullmatch(text, soc)), device.name)
    return generation, device.name, [generation] if generation in record["archs"] else [], None
