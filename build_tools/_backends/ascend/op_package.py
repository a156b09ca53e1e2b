"""Runs a fork's CANN project, and checks the op package that it installs."""

import os
import posixpath
import shutil
import string
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from build_tools._backends.ascend.cann import find_cann
from build_tools._backends.ascend.targets import GENERATIONS
from build_tools._backends.protocol import BuiltPackage, OpPackage, Packaging
from build_tools._backends.target import Target
from build_tools._binaries.linkage import read_linkage
from build_tools._recipe.model import Recipe
from build_tools._sources.sync import sync, tree_entries
from build_tools._sources.tree import Tree
from build_tools._toolchains import diagnostics
from build_tools._toolchains.model import Toolchain
from build_tools._util import BuildError, InputError, globs, listing
from build_tools._util.files import File, is_executable
from build_tools._util.process import start

_API_LIBRARY = "op_api/lib/libcust_opapi.so"
_KERNELS = "op_impl/ai_core/tbe/kernel"


class AscendPackaging(Packaging):
    build_runner = "cann"

    def plan_op_package(
        self, recipe: Recipe, fork: Tree, targets: Sequence[Target], notes: list[str]
    ) -> OpPackage | None:
        if (settings := recipe.op_package) is None:
            return None
        project = posixpath.normpath(f"{settings.project}/CMakeLists.txt")
        if project not in fork.file_set:
            raise InputError(
                f"{recipe.path}: op_package.project: the source has no {project}. "
                + globs.nearest_path(project, fork.files)
            )
        socs = tuple(GENERATIONS[target.name]["soc"] for target in targets)
        for name in settings.operators:
            if not (host_files := globs.matching(f"**/{name}/op_host/*.cpp", fork.files)):
                raise InputError(
                    f"{recipe.path}: op_package.operators: the source has no folder "
                    f"{name}/op_host. {globs.nearest_path(name, fork.folders)}"
                )
            definition = b"".join(map(fork.read, host_files))
            notes += [
                f"{name} does not declare {soc}, so the build is likely to fail for {target}"
                for target, soc in zip(targets, socs, strict=True)
                if f'"{soc}"'.encode() not in definition
            ]
        configure = (
            *("cmake", "-S", posixpath.normpath(f"$SOURCE/{settings.project}"), "-B", "$BUILD"),
            *("-G", "Unix Makefiles", "-DBUILD_OPEN_PROJECT=ON", "-DCHECK_COMPATIBLE=true"),
            f"-DASCEND_COMPUTE_UNIT={';'.join(socs)}",
            f"-DASCEND_OP_NAME={';'.join(settings.operators)}",
            "-DCUSTOM_ASCEND_CANN_PACKAGE_PATH=$ASCEND_HOME_PATH",
            "-DCMAKE_INSTALL_PREFIX=$OUTPUT",
        )
        build = ("cmake", "--build", "$BUILD", "--parallel", "$JOBS")
        return OpPackage(socs, (configure, build, ("cmake", "--install", "$BUILD")))

    def build_op_package(
        self, package: OpPackage, fork: Tree, folder: Path, log: Path, jobs: int
    ) -> BuiltPackage:
        """A clean build each time, as the project's own script does."""
        import cmake

        cann = find_cann()
        shutil.rmtree(folder, ignore_errors=True)
        sync(folder, tree_entries(fork, "source"))
        places = {name: folder / name.lower() for name in ("SOURCE", "BUILD", "OUTPUT")}
        values = {**places, "ASCEND_HOME_PATH": cann.root, "JOBS": jobs}
        path = os.pathsep.join([cmake.CMAKE_BIN_DIR, cann.environment["PATH"]])
        for command in package.commands:
            words = [string.Template(word).substitute(values) for word in command]
            _run_logged(words, {**cann.environment, "PATH": path}, log)
        vendor = _checked_vendor(places["OUTPUT"], package.socs, log)
        # A wheel cannot hold links, so their targets are copied.
        paths = sorted(file for file in vendor.rglob("*") if file.is_file())
        files = {
            f"op_package/vendors/{path.relative_to(vendor.parent)}": File(
                path.read_bytes(), is_executable(path.stat().st_mode)
            )
            for path in paths
        }
        return files, [read_linkage(path) for path in paths if path.suffix == ".so"]

    def record_fields(self, archs: Sequence[Target], toolchain: Toolchain) -> dict[str, Any]:
        return {"soc_patterns": {name: row["pattern"] for name, row in GENERATIONS.items()}}


def _run_logged(command: list[str], environment: dict[str, str], log: Path) -> None:
    with log.open("ab+") as file:
        offset = file.tell()
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        if start(command, cwd=log.parent, env=environment, **streams).wait() != 0:
            file.seek(offset)
            output, free = file.read().decode(errors="replace"), shutil.disk_usage(log).free
            cause = diagnostics.shortened(diagnostics.first_error(output, free))
            raise BuildError(f"building the op package failed:\n{cause}", log)


def _checked_vendor(output: Path, socs: tuple[str, ...], log: Path) -> Path:
    """The project marks its kernels as optional, so it can succeed without them."""
    vendors = sorted(output.glob("packages/vendors/*/"))
    if len(vendors) != 1 or not (vendors[0] / _API_LIBRARY).is_file():
        raise BuildError(f"the project did not install one packages/vendors/*/{_API_LIBRARY}", log)
    [vendor] = vendors
    if "libnnopbase.so" not in read_linkage(vendor / _API_LIBRARY).needed:
        raise BuildError(f"the op package's {_API_LIBRARY} is not linked to libnnopbase.so", log)
    if missing := [soc for soc in socs if not any((vendor / _KERNELS / soc).glob("**/*.o"))]:
        raise BuildError(f"the op package has no compiled kernel for {listing(missing)}", log)
    return vendor
