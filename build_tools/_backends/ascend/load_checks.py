"""Whether an Ascend wheel fits this torch and NPU. It ships in the wheel."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from build_tools._selftest.record import Record

DEVICE_TYPE, DEVICE_KIND = "npu", "NPU"


def before_loading(record: Record, folder: Path) -> str | None:
    """CANN finds a custom operator's tiling and kernels only through this variable."""
    for vendor in folder.glob("op_package/vendors/*"):
        others = os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":")
        paths = dict.fromkeys(filter(None, [str(vendor), *others]))
        os.environ["ASCEND_CUSTOM_OPP_PATH"] = ":".join(paths)
    return None


def machine_problem(record: Record) -> str | None:
    return None if hasattr(torch, "npu") else "needs torch-npu and an NPU."


def match_device(record: Record, device: Any) -> tuple[str, str, list[str], str | None]:
    soc, patterns = device.name.lower().removeprefix("ascend"), record["soc_patterns"]
    generation = next((g for g, text in patterns.items() if re.fullmatch(text, soc)), device.name)
    return generation, device.name, [generation] if generation in record["archs"] else [], None
