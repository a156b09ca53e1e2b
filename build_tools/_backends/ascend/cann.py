"""Finds one CANN installation, and an environment with no trace of any other."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_tools._backends.ascend.versions import VERSIONS, stated_version
from build_tools._backends.protocol import Compiler, Forks, Toolchains
from build_tools._recipe.model import Recipe
from build_tools._util import ToolchainError, listing, log
from build_tools._util.process import run

_VERSION_FILES = ("compiler/version.info", "share/info/runtime/version.info")
_SETUP_SCRIPTS = ("bin/setenv.bash", "set_env.sh")
_USUAL_ROOTS = ("ascend-toolkit/latest", "cann", "latest")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
_INHERITED = ("HOME", "LANG", "TMPDIR", "USER")
_ADVICE = (
    "Install Huawei's CANN toolkit and its operator package for your chips, which cannot be "
    "provisioned, and set ASCEND_HOME_PATH to it."
)


class AscendToolchains(Toolchains):
    def headers_for(self, recipe: Recipe) -> Mapping[str, Any]:
        cann = recipe.op_package and recipe.op_package.cann
        return {**VERSIONS["header_wheel"], **VERSIONS["header_wheel_by_cann"].get(cann, {})}

    def check_machine(self, recipe: Recipe) -> None:
        cann, wanted = find_cann(), recipe.op_package and recipe.op_package.cann
        if wanted and cann.version != wanted:
            found = f"is CANN {cann.version}" if cann.version else "states no version"
            raise ToolchainError(
                f"{recipe.name} needs CANN {wanted}, but {cann.root} {found}. "
                f"Install CANN {wanted}, and set ASCEND_HOME_PATH to it."
            )

    def doctor_checks(self) -> Mapping[str, Callable[[], str]]:
        return {"cann": lambda: str(find_cann().root)}


class AscendCompiler(Compiler):
    compiles_device_units = False
    endings = (".asc",)
    defines = ("USE_NPU",)


class AscendForks(Forks):
    arch_in_build_file = r"(?i)\b(ascend9\d\d\w*)"
    words = ("ascend",)


@dataclass(frozen=True)
class Cann:
    root: Path
    environment: Mapping[str, str]

    @property
    def version(self) -> str | None:
        files = filter(Path.is_file, (self.root / name for name in _VERSION_FILES))
        return next(filter(None, (stated_version(file.read_bytes()) for file in files)), None)


def find_cann(programs: Path | None = None) -> Cann:
    """`programs` is a folder with a Python to use in place of the machine's."""
    root = _root()
    log.debug("using the CANN in %s, the first that was found", root)
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    for name in _SEARCH_PATHS:
        entries = filter(None, os.environ.get(name, "").split(os.pathsep))
        environment[name] = os.pathsep.join(e for e in entries if not _other_cann(Path(e), root))
    environment |= {"ASCEND_HOME_PATH": str(root), "ASCEND_OPP_PATH": str(root / "opp")}
    if programs:
        environment["PATH"] = os.pathsep.join([str(programs), environment["PATH"]])
        # pip's build isolation works through PYTHONPATH, and is meant for another Python.
        environment |= {"PYTHONPATH": "", "PYTHONNOUSERSITE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    script = next(root / name for name in _SETUP_SCRIPTS if (root / name).is_file())
    # As in CANN's own projects, the script's exit status is ignored.
    command = ["bash", "-c", 'script=$1; shift; source "$script" >&2; env -0', "-", str(script)]
    printed = run(command, failure=ToolchainError, env=environment)
    environment = {n: v for n, _, v in (entry.partition("=") for entry in printed.split("\0")[:-1])}
    _require_one(root, environment)
    return Cann(root, environment)


def require_python_packages(cann: Cann) -> None:
    """CANN compiles kernels in Python, minutes into a build, and brings none of these along."""
    packages: dict[str, str] = VERSIONS["python_packages"]
    missing = list(packages)
    code = f"import importlib.util as u; print(*(n for n in {missing} if not u.find_spec(n)))"
    if python := shutil.which("python3", path=cann.environment["PATH"]):
        command = [python, "-c", code]
        missing = run(command, failure=ToolchainError, env=cann.environment, cwd=cann.root).split()
    if missing:
        specs = json.dumps(["python 3.12.*", *packages.values()])
        raise ToolchainError(
            f"CANN's compiler needs {listing([packages[name] for name in missing], 10)}, which "
            f"{python or 'python3'} cannot import. To have them provisioned, add this to the "
            f"recipe:\n[toolchain]\npackages = {specs}\n"
            "With --toolchain system, install them for that Python, and give pip "
            "--no-build-isolation."
        )


def _root() -> Path:
    for variable, below in (("ASCEND_HOME_PATH", 0), ("ASCEND_OPP_PATH", 1)):
        if value := os.environ.get(variable):
            root = Path(value).absolute().parent if below else Path(value).absolute()
            if not _is_cann(root):
                raise ToolchainError(f"{variable} is {value}, but {root} holds no CANN. {_ADVICE}")
            return root
    bases = (Path.home() / "Ascend", Path("/usr/local/Ascend"))
    found = next((b / name for b in bases for name in _USUAL_ROOTS if _is_cann(b / name)), None)
    if found is None:
        raise ToolchainError(f"this machine has no CANN, so no Ascend code can be built. {_ADVICE}")
    return found


def _is_cann(folder: Path) -> bool:
    has_script = any(os.path.isfile(folder / name) for name in _SETUP_SCRIPTS)  # noqa: PTH113
    return has_script and (folder / "opp").is_dir()


def _other_cann(path: Path, root: Path) -> Path | None:
    """`latest` is a folder of links into a version's own, so both count as one."""
    folders = (folder for place in (path, path.resolve()) for folder in (place, *place.parents))
    own = (root / "opp").resolve()
    return next((f for f in folders if _is_cann(f) and (f / "opp").resolve() != own), None)


def _require_one(root: Path, environment: Mapping[str, str]) -> None:
    for name in (*_SEARCH_PATHS, "ASCEND_HOME_PATH", "ASCEND_OPP_PATH"):
        for entry in filter(None, environment.get(name, "").split(os.pathsep)):
            if other := _other_cann(Path(entry), root):
                raise ToolchainError(
                    f"the set-up script of {root} puts another CANN, {other}, in {name}. "
                    "Two installations must not be mixed. Reinstall the one that you want."
                )
    folders = environment.get("PATH", "").split(os.pathsep)
    if not any(os.access(Path(folder, "bisheng"), os.X_OK) for folder in folders):
        raise ToolchainError(
            f"{root} lacks the bisheng compiler, as a runtime-only CANN does. {_ADVICE}"
        )
