"""Checks the machine and fills the wheel's module. Imports only torch and the stdlib."""

import functools
import json
import runpy
import sys
from pathlib import Path
from typing import Any, cast

import torch

from . import _clashes, _devices
from ._record import Record
from ._registration import LoadedModule

_FOLDER = Path(__file__).absolute().parent
_FIRST_IN_NAMESPACE = "_kernel_wheels"  # the loaders of older wheels know only this entry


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
        from . import _tables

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
    modules = vars(torch.ops).setdefault("_kernel_wheels_modules", {})
    if earlier := state.get(_FIRST_IN_NAMESPACE):
        modules.setdefault((record["namespace"], earlier[0]["module"]), earlier)
    key, problem = (record["namespace"], record["module"]), None
    if key not in modules:
        if problem := _devices.import_problem(record, _FOLDER):
            raise ImportError(problem)
        others = [other for other, _ in modules.values()]
        problem = _clashes.file_clash(record, _FOLDER) or _clashes.operator_clash(record, others)
    elif (first := modules[key][0]) != record:
        problem = f"another build, {_clashes.named(first)}, already uses torch.ops.{key[0]}"
    if problem:
        raise ImportError(f"{_clashes.named(record)} cannot be loaded, because {problem}.")
    if key not in modules:
        modules[key] = (record, LoadedModule(_FOLDER / record["library"], record))
        state.setdefault(_FIRST_IN_NAMESPACE, modules[key])
    return cast(LoadedModule, modules[key][1])
