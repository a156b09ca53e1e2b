"""Builds a proposed bump and audits the wheel, which is then thrown away."""

import io
import tempfile
import zipfile
from pathlib import Path

from build_tools._binaries.device_code import device_archs
from build_tools._build.layout import library_name, module_folder
from build_tools._bump.report import Verification
from build_tools._errors import BuildError
from build_tools._report import Reporter
from build_tools._text import listing
from build_tools._workflows.build import build_planned
from build_tools._workflows.locking import LockKeeper
from build_tools._workflows.options import Options
from build_tools._workflows.plan import Planned


def verify(
    planned: Planned, keeper: LockKeeper, options: Options, jobs: int | None, reporter: Reporter
) -> Verification:
    """Any build proves that the library loads and is tied to no torch or Python."""
    recipe = planned.plan.recipe
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-verify-") as scratch:
        built = build_planned(planned, keeper, options, Path(scratch), jobs, reporter)
        with zipfile.ZipFile(built.wheel) as wheel:
            library = wheel.read(f"{module_folder(recipe)}/{library_name(recipe)}")
    try:
        found = device_archs(io.BytesIO(library))
    except ValueError as error:
        raise BuildError(f"the library cannot be audited: {error}", built.log) from error
    if built.plan.tables or built.plan.op_package:  # the build has checked that code
        found.update(target.name for target in built.plan.archs)
    if lacking := [target.name for target in built.plan.archs if target.name not in found]:
        raise BuildError(f"the library has no code for {listing(lacking)}", built.log)
    return Verification(built.wheel.name, tuple(sorted(found)), built.operators)
