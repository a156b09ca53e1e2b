"""The devices that torch sees here, and whether the wheel fits them."""

import runpy
from typing import Any

import torch

from .installed import Installed


def describe_machine(wheel: Installed) -> dict[str, Any]:
    record = wheel.record
    # The loader's own rules, read without importing the package around them.
    rules = runpy.run_path(str(wheel.folder / "_checks.py"))
    unfit = rules["torch_problem"](record, str(torch.__version__), torch.version.cuda)
    if record["backend"] == "cpu":
        cpu = {"device": "cpu", "name": "the CPU", "capability": None, "unfit": None}
        return {"unfit": unfit, "devices": [cpu]}
    driver = rules["driver_cuda_version"]()
    devices = []
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        gpu = torch.cuda.get_device_properties(index)
        devices.append(
            {
                "device": f"cuda:{index}",
                "name": gpu.name,
                "capability": f"{gpu.major}.{gpu.minor}",
                "unfit": rules["device_problem"](record, gpu.name, (gpu.major, gpu.minor), driver),
            }
        )
    return {"unfit": unfit or rules["driver_problem"](record, driver), "devices": devices}
