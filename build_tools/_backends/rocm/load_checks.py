"""Whether a ROCm wheel fits this torch and GPU. It ships in the wheel."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from build_tools._selftest.record import Record

DEVICE_TYPE, DEVICE_KIND = "cuda", "GPU"
GENERIC_TARGETS = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx942|gfx950",
    "gfx10-1-generic": "gfx101[0-3]",
    "gfx10-3-generic": "gfx103[0-6]",
    "gfx11-generic": "gfx11[05][0-3]",
    "gfx12-generic": "gfx120[01]",
}
_OLDEST_ROCM = 6


def before_loading(record: Record, folder: Path) -> str | None:
    """The library links to no HIP runtime, so it loads beside any torch."""
    return None


def machine_problem(record: Record) -> str | None:
    hip = torch.version.hip
    if hip and int(hip.partition(".")[0]) >= _OLDEST_ROCM:
        return None
    has = f"comes with ROCm {hip}" if hip else "was built without ROCm"
    return f"needs a torch for ROCm {_OLDEST_ROCM} or newer, but torch {torch.__version__} {has}."


def match_device(record: Record, device: Any) -> tuple[str, str, list[str], str | None]:
    """Code runs on a device that has its processor and every feature that it names."""
    processor, *features = device.gcnArchName.split(":")
    families = (name for name, text in GENERIC_TARGETS.items() if re.fullmatch(text, processor))
    has = {processor, *features, *families}
    archs = [arch for arch in record["archs"] if set(arch.split(":")) <= has]
    return processor, f"{device.name} ({device.gcnArchName})", archs, None
