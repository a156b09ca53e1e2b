"""The requests that a worker answers: describe the machine, run a check, time a case."""

import contextlib
import importlib
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import torch

from .case import Case
from .checks import RUNNERS
from .discovery import load_cases
from .installed import Installed
from .judge import CheckFailedError
from .timing import Stopwatch
from .trial import NotRunError, Trial

_DETAIL_CHARACTERS = 3000
_LOADER = "_kernel_wheels_loader"


class Session:
    def __init__(self, wheel: Installed, cases: Path) -> None:
        self._wheel, self._folder = wheel, cases
        self._cases: dict[str, Case] = {}
        self._trial: Trial | None = None
        self._stopwatch: Stopwatch | None = None
        if str(wheel.site) not in sys.path:
            sys.path.insert(0, str(wheel.site))

    def survey(self) -> dict[str, Any]:
        survey = {"torch": str(torch.__version__), **_describe_machine(self._wheel)}
        try:
            self._cases = load_cases(self._folder, self._wheel.record)
        except Exception as error:
            if survey["unfit"] or self._is_missing_dependency(error):
                return {**survey, "problem": survey["unfit"] or _missing_text(error)}
            problem = f"its cases do not load: {_error_text(error)}"
            return {**survey, "problem": problem, "broken": True}
        return {**survey, "cases": [_describe_case(case) for case in self._cases.values()]}

    def answer(self, action: str, case: str, device: str, **arguments: Any) -> dict[str, Any]:
        try:
            trial = self._trial_of(case, torch.device(device))
            return (self._check if action == "check" else self._time)(trial, **arguments)
        except CheckFailedError as failure:
            return {"status": "failed", "detail": str(failure), "returned": True}
        except NotRunError as reason:
            return {"status": "not run", "detail": str(reason)}
        except Exception as error:
            if self._is_missing_dependency(error):
                return {"status": "not run", "detail": _missing_text(error)}
            # A fault on a GPU, or an interrupted graph capture, breaks every later call.
            return {"status": "failed", "detail": _error_text(error), "restart": device != "cpu"}

    def _check(self, trial: Trial, check: str, exact: bool, backend: str) -> dict[str, Any]:
        trial.exact, trial.compile_backend = exact, backend
        return {"status": "passed", "error": RUNNERS[check](trial), "returned": True}

    def _time(self, trial: Trial) -> dict[str, Any]:
        self._stopwatch = self._stopwatch or Stopwatch(trial)
        return {"status": "passed", "seconds": self._stopwatch.seconds_per_call()}

    def _trial_of(self, name: str, device: torch.device) -> Trial:
        if self._trial is None or (self._trial.case.name, self._trial.device) != (name, device):
            self._trial = self._stopwatch = None
            if device.type != "cpu":
                getattr(torch, device.type).set_device(device)
            module = importlib.import_module(self._wheel.record["module"])
            if Path(module.__file__ or "").parent.resolve() != self._wheel.folder.resolve():
                raise NotRunError(f"Python imports another copy of the wheel: {module.__file__}")
            self._trial = Trial(self._cases[name], module, device)
        return self._trial

    def _is_missing_dependency(self, error: Exception) -> bool:
        if not isinstance(error, ModuleNotFoundError) or not error.name:
            return False
        top = error.name.partition(".")[0]
        own = any((self._wheel.site / name).exists() for name in (top, f"{top}.py"))
        return not own and top not in sys.modules


def _describe_machine(wheel: Installed) -> dict[str, Any]:
    """The devices that torch sees, and whether the wheel can run on them."""
    # Imports the loader's checks without their package, whose import would load the library.
    sys.modules[_LOADER] = types.ModuleType(_LOADER)
    sys.modules[_LOADER].__path__ = [str(wheel.folder)]
    rules, record = importlib.import_module(f"{_LOADER}._devices"), wheel.record
    unfit, kind = rules.machine_problem(record), rules.device_type(record)
    if kind == "cpu":
        cpu = {"device": "cpu", "name": "the CPU", "capability": None, "unfit": None}
        return {"unfit": unfit, "devices": [cpu]}
    if kind == "npu" and not unfit:
        # Describing an NPU starts CANN, which must know of the wheel's op package by then.
        with contextlib.suppress(Exception):  # each case imports it again, and reports the error
            importlib.import_module(record["module"])
    devices = getattr(torch, kind, None)
    count = devices.device_count() if devices and not unfit and devices.is_available() else 0
    return {"unfit": unfit, "devices": [rules.describe_device(record, i) for i in range(count)]}


def _describe_case(case: Case) -> dict[str, Any]:
    return {
        "name": case.name,
        "operators": case.operator_names,
        "feature": case.feature,
        "capabilities": case.capability_globs,
        "waive": dict(case.waive),
        "timed": case.timed,
    }


def _missing_text(error: Exception) -> str:
    return f"this interpreter lacks a package that the wheel imports: {error}"


def _error_text(error: Exception) -> str:
    """The error, and the line of the case that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent.name == "cases"]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}{where}: {error}".strip()[:_DETAIL_CHARACTERS]
