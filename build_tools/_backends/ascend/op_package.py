"""Runs a fork's CANN project, and checks the op package that it installs."""

import os
import shutil
import string
import subprocess
from dataclasses import dataclass
from pathlib import Path

from build_tools._backends.ascend.cann import Cann
from build_tools._binaries.linkage import Linkage, read_linkage
from build_tools._build.layout import FORK, OP_PACKAGE, Layout, module_folder
from build_tools._plan.model import Plan
from build_tools._sources.sync import sync, tree_entries
from build_tools._toolchains import diagnostics
from build_tools._util.errors import BuildError
from build_tools._util.files import File, is_executable
from build_tools._util.text import listing

_API_LIBRARY = "op_api/lib/libcust_opapi.so"
_KERNELS = "op_impl/ai_core/tbe/kernel"


@dataclass(frozen=True)
class BuiltPackage:
    files: dict[str, File]  # by path in the wheel
    linkages: tuple[Linkage, ...]


def build_op_package(plan: Plan, cann: Cann, layout: Layout, jobs: int) -> BuiltPackage:
    """From nothing each time, as the project's own script does."""
    import cmake

    assert plan.op_package
    root = layout.root / OP_PACKAGE
    shutil.rmtree(root, ignore_errors=True)
    sync(root / "source", tree_entries(plan.sources.fork, FORK))
    places = {"SOURCE": root / "source" / FORK, "BUILD": root / "build", "OUTPUT": root / "output"}
    values = {**places, "ASCEND_HOME_PATH": cann.root, "JOBS": jobs}
    path = os.pathsep.join([cmake.CMAKE_BIN_DIR, cann.environment["PATH"]])
    for command in plan.op_package.commands:
        words = [string.Template(word).substitute(values) for word in command]
        _run_logged(words, {**cann.environment, "PATH": path}, layout)
    vendor = _checked_vendor(places["OUTPUT"], plan.op_package.socs, layout.log)
    # A wheel holds no links, so their targets are copied.
    files = sorted(file for file in vendor.rglob("*") if file.is_file())
    prefix = f"{module_folder(plan.recipe)}/{OP_PACKAGE}/vendors/{vendor.name}"
    return BuiltPackage(
        {
            f"{prefix}/{file.relative_to(vendor)}": File(
                file.read_bytes(), is_executable(file.stat().st_mode)
            )
            for file in files
        },
        tuple(read_linkage(file) for file in files if file.suffix == ".so"),
    )


def _run_logged(command: list[str], environment: dict[str, str], layout: Layout) -> None:
    with layout.log.open("ab+") as log:
        start = log.tell()
        streams = {"stdin": subprocess.DEVNULL, "stdout": log.fileno(), "stderr": log.fileno()}
        if subprocess.call(command, cwd=layout.root, env=environment, **streams) != 0:  # type: ignore[arg-type]
            log.seek(start)
            output, free = log.read().decode(errors="replace"), shutil.disk_usage(layout.root).free
            cause = diagnostics.shortened(diagnostics.first_error(output, free))
            raise BuildError(f"building the op package failed:\n{cause}", layout.log)


def _checked_vendor(output: Path, socs: tuple[str, ...], log: Path) -> Path:
    """The project installs its kernels as optional, so it succeeds without them."""
    vendors = sorted(output.glob("packages/vendors/*/"))
    if len(vendors) != 1 or not (vendors[0] / _API_LIBRARY).is_file():
        raise BuildError(f"the project did not install one packages/vendors/*/{_API_LIBRARY}", log)
    [vendor] = vendors
    if "libnnopbase.so" not in read_linkage(vendor / _API_LIBRARY).needed:
        raise BuildError(f"the op package's {_API_LIBRARY} is not linked to libnnopbase.so", log)
    if bare := [soc for soc in socs if not any((vendor / _KERNELS / soc).glob("**/*.o"))]:
        raise BuildError(f"the op package has no compiled kernel for {listing(bare)}", log)
    return vendor
