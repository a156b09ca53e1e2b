"""Runs in the user's Python: `machine.py FOLDER`. It imports only torch and the standard library.

FOLDER has `records.json`, and a package with the loader's checks for each backend. So a wheel is
judged by the same code that will run when it is imported.
"""

import importlib
import json
import os
import platform
import sys
import warnings
from pathlib import Path
from typing import Any


def _verdict(torch: Any, record: Any) -> dict[str, Any]:
    checks = importlib.import_module(f"checks_{record['backend']}._devices")
    kind, problem = checks.device_type(record), checks.machine_problem(record)
    vendor = None if kind == "cpu" or problem else getattr(torch, kind, None)
    count = vendor.device_count() if vendor and vendor.is_available() else 0
    return {
        "problem": problem,
        "devices": [checks.describe_device(record, i) for i in range(count)],
    }


def _machine(folder: Path) -> dict[str, Any]:
    facts: dict[str, str | None] = {
        "python": platform.python_version(),
        "processor": platform.machine(),
        "glibc": platform.libc_ver()[1],
    }
    try:
        import torch
    except Exception as error:
        return {
            **facts,
            "torch": None,
            "torch_cuda": None,
            "why_no_torch": str(error),
            "verdicts": [],
        }
    sys.path.insert(0, str(folder))
    warnings.simplefilter("ignore")
    verdicts = [_verdict(torch, r) for r in json.loads((folder / "records.json").read_bytes())]
    facts |= {"torch": str(torch.__version__), "torch_cuda": torch.version.cuda}
    return {**facts, "why_no_torch": "", "verdicts": verdicts}


if __name__ == "__main__":
    Path(sys.argv[1], "machine.json").write_text(json.dumps(_machine(Path(sys.argv[1]))))
    os._exit(0)  # torch takes a while to shut down
