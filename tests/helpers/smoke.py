"""Reading smoke reports, and loading a recipe's cases without a wheel."""

import importlib
import importlib.util
import sys

from helpers import REPOSITORY


def verdicts(report):
    """For each case that ran on a device: its status and the checks that failed."""
    return {
        case["case"]: (
            case["status"],
            [c["name"] for c in case["checks"] if c["status"] == "failed"],
        )
        for case in report["runs"][0]["cases"]
        if case["checks"]
    }


def detail(report, case, check):
    [found] = (c for c in report["runs"][0]["cases"] if c["case"] == case and c["checks"])
    return next(c["detail"] for c in found["checks"] if c["name"] == check)


def smoke_module(recipe, name):
    package = f"{recipe}_smoke"
    if package not in sys.modules:
        spec = importlib.util.spec_from_loader(package, loader=None, is_package=True)
        spec.submodule_search_locations = [str(REPOSITORY / "kernels" / recipe / "smoke")]
        sys.modules[package] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{package}.{name}")


def cases_of(recipe):
    files = sorted((REPOSITORY / "kernels" / recipe).glob("smoke/[!_]*.py"))
    return [case for path in files for case in smoke_module(recipe, path.stem).CASES]
