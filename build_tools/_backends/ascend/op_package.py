"""Runs a fork's CANN project, and checks the op package that it installs."""

import os
import posixpath
import re
import shutil
import string
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_tools._backends.ascend import versions
from build_tools._backends.ascend.cann import find_cann, require_python_packages
from build_tools._backends.ascend.rename import operator_type, renamed_entries, renamer
from build_tools._backends.ascend.targets import GENERATIONS
from build_tools._backends.protocol import BuiltPackage, OpPackage, Packaging
from build_tools._backends.target import Target
from build_tools._binaries.linkage import read_linkage
from build_tools._recipe.model import OpPackageSettings, Recipe
from build_tools._sources.sync import sync, tree_entries
from build_tools._sources.tree import Tree
from build_tools._toolchains import diagnostics
from build_tools._toolchains.model import Toolchain
from build_tools._util import BuildError, InputError, globs, listing
from build_tools._util.files import File, is_executable
from build_tools._util.process import start

_API_LIBRARY = "op_api/lib/libcust_opapi.so"
_KERNELS = "op_impl/ai_core/tbe/kernel"


@dataclass(frozen=True)
class CannProject(OpPackage):
    folder: str
    operators: Mapping[str, str]  # the name in the op package, by the name in the fork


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
            definition = _definition(recipe, settings, name, fork)
            notes += [
                f"{name} does not declare {soc}, so the build is likely to fail for {target}"
                for target, soc in zip(targets, socs, strict=True)
                if f'"{soc}"'.encode() not in definition
            ]
        versions.check_recipe(recipe, settings, fork, notes)
        if not settings.prefix:
            notes.append(
                "importing the wheel replaces any operator of the same name in CANN, for torch-npu "
                "too. Set op_package.prefix to give the operators names of their own"
            )
        prefix = f"{settings.prefix}_" if settings.prefix else ""
        operators = {name: prefix + name for name in settings.operators}
        folder = renamer(operators)(settings.project)
        commands = _commands(folder, socs, operators.values(), settings.prefix)
        return CannProject(socs, commands, folder, operators)

    def build_op_package(
        self,
        package: OpPackage,
        fork: Tree,
        toolchain: Toolchain,
        folder: Path,
        log: Path,
        jobs: int,
    ) -> BuiltPackage:
        """A clean build each time, as the project's own script does."""
        import cmake

        assert isinstance(package, CannProject)
        cann = find_cann(_programs_with_python(toolchain))
        require_python_packages(cann)
        shutil.rmtree(folder, ignore_errors=True)
        source, output = folder / "source", folder / "output"
        if names := {old: new for old, new in package.operators.items() if old != new}:
            sync(source, renamed_entries(fork, names))
        else:
            sync(folder, tree_entries(fork, source.name))
        # These projects write into their own `build` folder, wherever CMake's is.
        places = {"SOURCE": source, "BUILD": source / package.folder / "build", "OUTPUT": output}
        values = {**places, "ASCEND_HOME_PATH": cann.root, "JOBS": jobs}
        path = os.pathsep.join([cmake.CMAKE_BIN_DIR, cann.environment["PATH"]])
        for command in package.commands:
            words = [string.Template(word).substitute(values) for word in command]
            _run_logged(words, {**cann.environment, "PATH": path}, log)
        vendor = _checked_vendor(output, package, log)
        # A wheel cannot hold links, so their targets are copied.
        paths = sorted(file for file in vendor.rglob("*") if file.is_file())
        files = {
            f"op_package/vendors/{path.relative_to(vendor.parent)}": File(
                path.read_bytes(), is_executable(path.stat().st_mode)
            )
            for path in paths
        }
        for_host = (p for p in paths if p.suffix == ".so" and not _runs_on_device(p, vendor))
        return files, list(map(read_linkage, for_host))

    def record_fields(self, archs: Sequence[Target], toolchain: Toolchain) -> dict[str, Any]:
        return {"soc_patterns": {name: row["pattern"] for name, row in GENERATIONS.items()}}


def _definition(recipe: Recipe, settings: OpPackageSettings, name: str, fork: Tree) -> bytes:
    if not (host_files := globs.matching(f"**/{name}/op_host/*.cpp", fork.files)):
        raise InputError(
            f"{recipe.path}: op_package.operators: the source has no folder "
            f"{name}/op_host. {globs.nearest_path(name, fork.folders)}"
        )
    definition, kind = b"".join(map(fork.read, host_files)), operator_type(name)
    if settings.prefix and not re.search(rf"OP_ADD\(\s*{kind}\b".encode(), definition):
        raise InputError(
            f"{recipe.path}: op_package.prefix: {name}/op_host has no OP_ADD({kind}), so the "
            "operator's name is not known. Remove the key, and rename it in a patch."
        )
    return definition


def _commands(
    folder: str, socs: Sequence[str], operators: Iterable[str], vendor: str | None
) -> tuple[tuple[str, ...], ...]:
    project = posixpath.normpath(f"$SOURCE/{folder}")
    configure = (
        *("cmake", "-S", project, "-B", "$BUILD"),
        *("-G", "Unix Makefiles", "-DBUILD_OPEN_PROJECT=ON", "-DCHECK_COMPATIBLE=true"),
        f"-DASCEND_COMPUTE_UNIT={';'.join(socs)}",
        f"-DASCEND_OP_NAME={';'.join(operators)}",
        *([f"-DVENDOR_NAME={vendor}"] if vendor else []),
        f"-DCANN_3RD_LIB_PATH={project}/third_party",
        "-DCUSTOM_ASCEND_CANN_PACKAGE_PATH=$ASCEND_HOME_PATH",
        "-DCMAKE_INSTALL_PREFIX=$OUTPUT",
    )
    build = ("cmake", "--build", "$BUILD", "--parallel", "$JOBS")
    # Some projects overwrite CMAKE_INSTALL_PREFIX.
    return configure, build, ("cmake", "--install", "$BUILD", "--prefix", "$OUTPUT")


def _programs_with_python(toolchain: Toolchain) -> Path | None:
    """The toolchain has a Python only if the recipe's `toolchain.packages` bring one."""
    programs = toolchain.compilers.cxx.parent
    has_python = toolchain.origin == "provisioned" and (programs / "python3").exists()
    return programs if has_python else None


def _runs_on_device(library: Path, vendor: Path) -> bool:
    """An NPU has Arm cores with a system of their own, whatever the host is."""
    return bool({"cpu", "op_master_device"} & set(library.relative_to(vendor).parts))


def _run_logged(command: list[str], environment: dict[str, str], log: Path) -> None:
    with log.open("ab+") as file:
        offset = file.tell()
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        if start(command, cwd=log.parent, env=environment, **streams).wait() != 0:
            file.seek(offset)
            output, free = file.read().decode(errors="replace"), shutil.disk_usage(log).free
            cause = diagnostics.shortened(diagnostics.first_error(output, free))
            if missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", output):
                cause = (
                    f"Python has no module {missing[1]}. Add its conda-forge package to "
                    "toolchain.packages, or install it for the python3 on your PATH."
                )
            raise BuildError(f"building the op package failed:\n{cause}", log)


def _checked_vendor(output: Path, package: CannProject, log: Path) -> Path:
    """The project marks its kernels as optional, so it can succeed without them."""
    vendors = sorted(output.glob("packages/vendors/*/"))
    if len(vendors) != 1 or not (vendors[0] / _API_LIBRARY).is_file():
        raise BuildError(f"the project did not install one packages/vendors/*/{_API_LIBRARY}", log)
    [vendor] = vendors
    if "libnnopbase.so" not in read_linkage(vendor / _API_LIBRARY).needed:
        raise BuildError(f"the op package's {_API_LIBRARY} is not linked to libnnopbase.so", log)
    for name in package.operators.values():
        if missing := [soc for soc in package.socs if not _has_kernel(vendor, soc, name)]:
            raise BuildError(
                f"the op package has no compiled kernel for {listing(missing)} in {name}", log
            )
    return vendor


def _has_kernel(vendor: Path, soc: str, operator: str) -> bool:
    """The projects add `_apt` to the name of a source that is for A5 only."""
    folders = (vendor / _KERNELS / soc / name for name in (operator, f"{operator}_apt"))
    return any(any(folder.glob("*.o")) for folder in folders)
