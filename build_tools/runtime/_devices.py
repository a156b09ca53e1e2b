"""What torch says of a device, held against the wheel's record."""

import warnings
from typing import Any

import torch

from . import _checks
from ._record import Record


def device_type(record: Record) -> str:
    return {"cpu": "cpu", "ascend": "npu"}.get(record["backend"], "cuda")


def machine_problem(record: Record) -> str | None:
    """Why no device here can run the wheel."""
    version = str(torch.__version__)
    problem = _checks.torch_problem(record, version, torch.version.cuda)
    if problem or record["backend"] == "cpu":
        return problem
    if record["backend"] == "rocm":
        return _checks.rocm_problem(record, version, torch.version.hip)
    if record["backend"] == "ascend":
        return None if hasattr(torch, "npu") else f"{record['wheel']} needs torch-npu and an NPU."
    return _checks.driver_problem(record, _checks.driver_cuda_version())


def describe_device(record: Record, index: int) -> dict[str, Any]:
    """`capability` is a compute capability, an AMD processor or an Ascend generation."""
    kind = device_type(record)
    device = getattr(torch, kind).get_device_properties(index)
    if record["backend"] == "rocm":
        capability = device.gcnArchName.partition(":")[0]
        unfit = _checks.amd_device_problem(record, device.name, device.gcnArchName)
        archs = _checks.usable_amd_archs(record, device.gcnArchName)
    elif record["backend"] == "ascend":
        capability = _checks.ascend_generation(record, device.name) or device.name
        unfit = None if capability in record["archs"] else _checks.no_code(record, device.name)
        archs = [] if unfit else [capability]
    else:
        capability, driver = f"{device.major}.{device.minor}", _checks.driver_cuda_version()
        facts = (record, device.name, (device.major, device.minor), driver)
        unfit = _checks.device_problem(*facts)
        archs = _checks.usable_archs(record, (device.major, device.minor))
        # Only a warning, since the operators with machine code work.
        if not unfit and (partly := _checks.ptx_warning(*facts)):
            warnings.warn(partly, RuntimeWarning, stacklevel=2)
    return {
        "device": f"{kind}:{index}",
        "name": device.name,
        "capability": capability,
        "unfit": unfit,
        "archs": archs,
    }
