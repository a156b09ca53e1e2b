"""The commands that build a fork's own CANN project into an op package."""

import posixpath
from collections.abc import Sequence

from build_tools._backends.ascend import targets as ascend
from build_tools._backends.target import Target
from build_tools._plan.model import OpPackage
from build_tools._recipe.model import Recipe
from build_tools._sources.tree import Tree
from build_tools._util import globs as _globs
from build_tools._util.errors import InputError


def plan_op_package(
    recipe: Recipe, fork: Tree, targets: Sequence[Target], notes: list[str]
) -> OpPackage | None:
    settings = recipe.op_package
    if settings is None:
        return None
    project = posixpath.normpath(f"{settings.project}/CMakeLists.txt")
    if project not in fork.file_set:
        raise InputError(
            f"{recipe.path}: op_package.project: the source has no {project}. "
            + _globs.nearest_path(project, fork.files)
        )
    socs = tuple(ascend.soc(target.name) for target in targets)
    for name in settings.operators:
        host_files = _globs.matching(f"**/{name}/op_host/*.cpp", fork.files)
        if not host_files:
            raise InputError(
                f"{recipe.path}: op_package.operators: the source has no folder {name}/op_host. "
                + _globs.nearest_path(name, fork.folders)
            )
        definition = b"".join(map(fork.read, host_files))
        notes += [
            f"{name} does not declare {soc}, so expect no kernel for {target}, which fails a build"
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
