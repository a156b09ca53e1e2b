"""Imports a folder of smoke cases."""

import importlib
import importlib.machinery
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from . import case as case_module
from .case import Case
from .record import Record, python_objects

_PACKAGE = "_kernel_wheels_cases"


def load_cases(folder: Path, record: Record) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for case in _declared(folder):
        if cases.setdefault(case.name, case) is not case:
            raise ValueError(f"two cases are named {case.name!r}")
        _check_names(case, record)
    return {name: _with_waivers(case, record) for name, case in cases.items()}


def _with_waivers(case: Case, record: Record) -> Case:
    functions = [name for name in case.operator_names if name in python_objects(record, "function")]
    if not functions:
        return case
    reason = f"{functions[0]} is a Python function, not an operator"
    checks = ("compile", "fake") if len(functions) == len(case.operator_names) else ("compile",)
    return replace(case, waive={**dict.fromkeys(checks, reason), **case.waive})


def _declared(folder: Path) -> Iterator[Case]:
    sys.modules["build_tools.cases"] = case_module  # kernel-wheels itself need not be installed
    spec = importlib.machinery.ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    for found in pkgutil.iter_modules([str(folder)]):
        if not found.name.startswith("_"):
            listed = getattr(importlib.import_module(f"{_PACKAGE}.{found.name}"), "CASES", None)
            if not isinstance(listed, list | tuple) or not all(isinstance(c, Case) for c in listed):
                raise ValueError(
                    f"{found.name}.py must define CASES, a list of Case. "
                    "If it is a helper module, start its name with an underscore."
                )
            yield from listed


def _check_names(case: Case, record: Record) -> None:
    features = record["features"]
    if case.feature and case.feature not in features:
        raise ValueError(f"the case {case.name!r} needs {case.feature!r}, which is not a feature")
    # A feature that is off, or a unit that was left out, may have removed an operator.
    switched_off = case.feature and not features[case.feature]
    may_be_absent = switched_off or case.capability_globs != ("*",)
    known = [operator["name"] for operator in record["operators"]]
    known += python_objects(record, "function")
    for name in case.operator_names:
        if name not in known and not may_be_absent:
            raise ValueError(
                f"the case {case.name!r} names the operator {name!r}. "
                f"The wheel has {', '.join(known)}."
            )
