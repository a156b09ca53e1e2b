"""Checks the machine and fills the wheel's module. Imports only torch and the stdlib."""

import functools
import json
import runpy
import sys
from pathlib import Path
from typing import Any, cast

import torch

from . import _devices, _tables
from ._record import Record
from ._registration import LoadedModule

_FOLDER = Path(__file__).absolute().parent


def populate(module: dict[str, Any]) -> None:
    records = (_FOLDER / name for name in ("kernel-wheels.json", "module.json"))
    record: Record = json.loads(next(filter(Path.exists, records)).read_bytes())
    _run_selftest_if_asked(record)
    loaded = _load_once(record)
    module.update(loaded.attributes, **loaded.functions)
    constants = (name for name in loaded.attributes if not name.startswith("_"))
    module["__all__"] = [*loaded.functions, *constants]
    module["__kernel_wheels__"] = record
    if tables := record["tables"]:
        module["kernel_tables"] = {
            n: _tables.KernelTable(n, rows, _FOLDER) for n, rows in tables.items()
        }
        module["UnsupportedShapeError"] = _tables.UnsupportedShapeError
    module["__getattr__"] = functools.partial(_explain_missing, record)


def _run_selftest_if_asked(record: Record) -> None:
    """`python -m PACKAGE.selftest` imports PACKAGE first, and must report a failure there."""
    if sys.argv[:1] == ["-m"]:
        started = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
        if started in record["selftests"]:
            runpy.run_path(str(_FOLDER / "selftest/__main__.py"), run_name="__main__")


def _explain_missing(record: Record, name: str) -> None:
    reasons = (item["reason"] for item in record["absent"] if item["adds_bindings"])
    left_out = "; ".join(dict.fromkeys(reasons))
    hint = f". Some bindings were left out of this wheel because {left_out}." if left_out else ""
    raise AttributeError(f"module {record['module']!r} has no attribute {name!r}{hint}")


def _load_once(record: Record) -> LoadedModule:
    # Kept on torch's side, since operators outlive a module that is purged and imported again.
    state = vars(getattr(torch.ops, record["namespace"]))
    if "_kernel_wheels" not in state:
        if problem := _devices.import_problem(record, _FOLDER):
            raise ImportError(problem)
        state["_kernel_wheels"] = (record, LoadedModule(_FOLDER / record["library"], record))
    first, loaded = state["_kernel_wheels"]
    if first != record:
        raise ImportError(
            f"{record['wheel']} {record['version']} cannot be loaded, because another build, "
            f"{first['wheel']} {first['version']}, already uses torch.ops.{record['namespace']}."
        )
    return cast(LoadedModule, loaded)
