"""Stands in for torch-npu. It notes the search path that CANN would see as it starts."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

_started = []


def register():
    torch.utils.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", sys.modules[__name__])


def is_available():
    return True


def device_count():
    return 1


def is_initialized():
    return bool(_started)


def set_device(device):
    if not _started:
        _started.append(device)
        with Path(os.environ["NPU_STARTS"]).open("a") as file:
            print(os.environ.get("ASCEND_CUSTOM_OPP_PATH"), file=file)


def get_device_properties(index):
    set_device(index)
    return SimpleNamespace(name="Ascend910B3")
