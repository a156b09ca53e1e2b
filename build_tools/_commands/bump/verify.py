"""Builds a proposed bump. The wheel is audited like any other, and then thrown away."""

import tempfile
from pathlib import Path

from build_tools._commands.build.build import build_planned
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.bump.report import Verification
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import Planned
from build_tools._util.reporter import Reporter


def verify(
    planned: Planned, keeper: LockKeeper, options: Options, jobs: int | None, reporter: Reporter
) -> Verification:
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-verify-") as scratch:
        built = build_planned(planned, keeper, options, Path(scratch), jobs, reporter)
    return Verification(built.wheel.name, built.audit.archs, built.operators)
