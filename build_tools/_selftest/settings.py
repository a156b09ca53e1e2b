"""The options of a smoke run."""

import argparse
import math
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

COMPILE_BACKENDS = ("inductor", "aot_eager")


class UsageError(ValueError):
    """An option has an invalid value."""


@dataclass(frozen=True, kw_only=True)
class SmokeOptions:
    """Each field is the command-line option of the same name."""

    python: Sequence[str | os.PathLike[str]] = ()
    case: Sequence[str] = ()
    arch: Sequence[str] = ()
    timeout: float = 300
    compile_backend: str = "inductor"

    def validate(self) -> None:
        for name in ("python", "case", "arch"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise UsageError(f"{name} takes a list, not one value")
        if not 0 < self.timeout < math.inf:
            raise UsageError(f"--timeout must be a positive number of seconds, not {self.timeout}")
        if self.compile_backend not in COMPILE_BACKENDS:
            raise UsageError(f"--compile-backend must be {' or '.join(COMPILE_BACKENDS)}")

    def interpreters(self) -> list[str]:
        return list(dict.fromkeys(map(_interpreter, self.python))) or [sys.executable]


def _interpreter(given: str | os.PathLike[str]) -> str:
    path = Path(given).expanduser()
    found = shutil.which(path / "bin/python" if path.is_dir() else path)
    if found is None:
        raise UsageError(f"--python: {given} is neither a program nor a virtual environment")
    return str(Path(found).absolute())  # resolving the link would leave the virtual environment


def add_smoke_options(parser: argparse.ArgumentParser) -> None:
    repeated = {
        "--python": ("PATH", "an interpreter or virtual environment to run under"),
        "--case": ("GLOB", "run only the cases whose names match"),
        "--arch": ("NAME", "report only this arch of the wheel, and require it to run"),
    }
    for option, (metavar, meaning) in repeated.items():
        parser.add_argument(
            option, metavar=metavar, action="append", default=[], help=f"{meaning}; may be repeated"
        )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=SmokeOptions.timeout,
        help="time limit for each case (default: %(default)s)",
    )
    parser.add_argument(
        "--compile-backend",
        choices=COMPILE_BACKENDS,
        default=SmokeOptions.compile_backend,
        help="torch.compile's backend; aot_eager needs no compiler (default: %(default)s)",
    )
    parser.add_argument("--junit", metavar="FILE", type=Path, help="also write JUnit XML")


def smoke_options(arguments: argparse.Namespace) -> SmokeOptions:
    return SmokeOptions(
        python=arguments.python,
        case=arguments.case,
        arch=" ".join(arguments.arch).replace(",", " ").replace(";", " ").split(),
        timeout=arguments.timeout,
        compile_backend=arguments.compile_backend,
    )
