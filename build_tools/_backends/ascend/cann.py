"""Finds one CANN installation, and an environment with no trace of any other."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._backends.protocol import Compiler, Forks, Toolchains
from build_tools._util import ToolchainError, log
from build_tools._util.process import run

_VERSIONS = json.loads(Path(__file__).with_name("versions.json").read_bytes())
_SETUP_SCRIPTS = ("bin/setenv.bash", "set_env.sh")
_USUAL_ROOTS = ("ascend-toolkit/latest", "cann", "latest")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
_INHERITED = ("HOME", "LANG", "TMPDIR", "USER")
_ADVICE = (
    "Install Huawei's CANN toolkit and its operator package for your chips, which cannot be "
    "provisioned, and set ASCEND_HOME_PATH to it."
)


class AscendToolchains(Toolchains):
    header_wheel = json.loads(Path(__file__).with_name("versions.json").read_bytes())[
        "header_wheel"
    ]

    def check_machine(self) -> None:
        find_cann()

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


def find_cann() -> Cann:
    root = _root()
    log.debug("using the CANN in %s, the first that was found", root)
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    for name in _SEARCH_PATHS:
        entries = filter(None, os.environ.get(name, "").split(os.pathsep))
        environment[name] = os.pathsep.join(e for e in entries if not _other_cann(Path(e), root))
    environment |= {"ASCEND_HOME_PATH": str(root), "ASCEND_OPP_PATH": str(root / "opp")}
    script = next(root / name for name in _SETUP_SCRIPTS if (root / name).is_file())
    # As in CANN's own projects, the script's exit status is ignored.
    command = ["bash", "-c", 'script=$1; shift; source "$script" >&2; env -0', "-", str(script)]
    listing = run(command, failure=ToolchainError, env=environment)
    environment = {n: v for n, _, v in (entry.partition("=") for entry in listing.split("\0")[:-1])}
    _require_one(root, environment)
    return Cann(root, environment)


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
