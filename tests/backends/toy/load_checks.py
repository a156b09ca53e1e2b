"""The toy vendor's wheels load only where its runtime is switched on."""

import os

DEVICE_TYPE, DEVICE_KIND = "cpu", "toy"


def before_loading(record, folder):
    return machine_problem(record)


def machine_problem(record):
    return None if os.environ.get("TOY_RUNTIME") else "needs the toy runtime."
