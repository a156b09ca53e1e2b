"""The devices that torch sees here, and whether the wheel fits them."""

import importlib
import sys
import types
from typing import Any

import torch

from .installed import Installed

_RULES = "_kernel_wheels_rules"


def describe_machine(wheel: Installed) -> dict[str, Any]:
    # The loader's own rules, imported without the package around them, which loads the library.
    sys.modules[_RULES] = types.ModuleType(_RULES)
    sys.modules[_RULES].__path__ = [str(wheel.folder)]
    rules, record = importlib.import_module(f"{_RULES}._devices"), wheel.record
    unfit, kind = rules.machine_problem(record), rules.device_type(record)
    if kind == "cpu":
        cpu = {"device": "cpu", "name": "the CPU", "capability": None, "unfit": None}
        return {"unfit": unfit, "devices": [cpu]}
    devices = getattr(torch, kind, None)
    count = devices.device_count() if devices and not unfit and devices.is_available() else 0
    return {"unfit": unfit, "devices": [rules.describe_device(record, i) for i in range(count)]}
