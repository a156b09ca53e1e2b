"""Learns what a fork builds by running its setup.py against stand-ins."""

import json
import os
import posixpath
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from build_tools._commands.add.flags import HALF_SWITCHES, linked_libraries, translate
from build_tools._commands.add.machine import HIP, Machine
from build_tools._commands.add.scratch import Scratch
from build_tools._commands.add.survey import Compilation, Extension, Place, Survey
from build_tools._plan.units import LANGUAGES
from build_tools._util.errors import BuildError, InputError
from build_tools._util.text import listing

_CHILD = Path(__file__).parent / "children/record.py"
_MOST_STAND_INS = 12
_TOOLS = {"cuda": ("nvcc",), "rocm": ("hipcc", "hipconfig"), "cpu": ()}


def survey_setup(scratch: Scratch, machine: Machine, notes: list[str]) -> Survey:
    tools = scratch.stand_in_tools("toolkit", _TOOLS[machine.backend])
    env = scratch.environment(tools)
    own_variables = {*env, "KERNEL_WHEELS_CUDA", "KERNEL_WHEELS_HIP"}
    homes = {"cuda": ("CUDA_HOME", "CUDA_PATH"), "rocm": ("ROCM_HOME", "ROCM_PATH"), "cpu": ()}
    env |= dict.fromkeys(homes[machine.backend], str(tools.parent)) | machine.variables
    recorded = _record(scratch, machine, tools.parent, env, notes)
    place = Place(scratch.root, Path(recorded["cwd"]))
    own_variables.update(homes[machine.backend])
    switches = tuple(name for name in recorded["switches"] if name not in own_variables)
    if unpassed := [n for n in switches if n in os.environ and n not in env]:
        notes.append(f"setup.py did not see your {listing(unpassed)}; --env NAME=VALUE passes one")
    if recorded.get("entry_points") or recorded.get("scripts"):
        notes.append("the fork's scripts and entry points stay out of the wheel")
    keys = ("name", "version", "description", "license", "license_expression")
    requires = recorded.get("install_requires") or ()
    built = [e for e in recorded["extensions"] if e["sources"]]
    return Survey(
        origin="setup.py",
        extensions=tuple(_extension(e, recorded["undefined"], place, notes) for e in built),
        unbuilt=tuple(e["name"] for e in recorded["extensions"] if not e["sources"]),
        metadata={key: str(recorded[key]) for key in keys if recorded.get(key)},
        requires=tuple(requires.splitlines() if isinstance(requires, str) else requires),
        packages=dict(_packages(recorded, place)),
        switches=switches,
        asked_for_gpu=recorded["asked_for_gpu"],
    )


def _record(
    scratch: Scratch, machine: Machine, home: Path, env: Mapping[str, str], notes: list[str]
) -> dict[str, Any]:
    """A missing import gets a stand-in only if it proves fatal, since scripts test for some."""
    missing: list[str] = []
    out = scratch.folder / "recorded.json"
    while True:
        told = {
            "torch": machine.torch,
            "cuda": machine.cuda if machine.backend == "cuda" else None,
            "hip": HIP if machine.backend == "rocm" else None,
            "home": None if machine.backend == "cpu" else str(home),
            "capability": machine.capability,
            "archs": machine.arch_names,
            "missing": missing,
        }
        out.unlink(missing_ok=True)
        said = scratch.run("setup.py", [sys.executable, _CHILD, json.dumps(told), out], env)
        recorded: dict[str, Any] = json.loads(out.read_bytes()) if out.exists() else {}
        if "extensions" in recorded:
            if missing:
                notes.append(f"setup.py imports {listing(missing)}, which got a stand-in")
            return recorded
        name = recorded.get("missing")
        if not name or name in missing or len(missing) == _MOST_STAND_INS:
            read = listing(recorded.get("switches") or (), 20)
            advice = f"It read {read}; --env NAME=VALUE sets one. " if read else ""
            raise BuildError(
                f"the fork's setup.py failed:\n{said}\n{advice}"
                "Or write the recipe yourself, as docs/recipes.md shows."
            )
        missing.append(name)


def _extension(
    recorded: Mapping[str, Any], undefined: list[str], place: Place, notes: list[str]
) -> Extension:
    name, given = recorded["name"], recorded["extra_compile_args"]
    words = [f"-I{folder}" for folder in recorded["include_dirs"]]
    for macro, *value in recorded["define_macros"]:
        words.append(f"-D{macro}" if value in ([], [None]) else f"-D{macro}={value[0]}")
    words += [f"-U{macro}" for macro in recorded["undef_macros"]]
    host, device = (
        given.get(key, []) if isinstance(given, dict) else given for key in ("cxx", "nvcc")
    )
    defaults = [f"-D{macro}" for macro in HALF_SWITCHES if macro not in undefined]
    settings = {
        False: translate([*words, *map(str, host)], False, place, notes, resplit=True),
        True: translate([*defaults, *words, *map(str, device)], True, place, notes, True),
    }
    units = []
    for path in dict.fromkeys(recorded["sources"]):
        source, ending = place.in_fork(path), posixpath.splitext(path)[1]
        if source is None or not (place.root / source).is_file():
            raise InputError(
                f"setup.py compiles {source or path} for {name}, but the fork has no such file. "
                "An archive may lack what its repository has; try --git."
            )
        if ending not in LANGUAGES:
            raise InputError(f"setup.py compiles {source} for {name}, which is not C, C++ or CUDA")
        on_device = LANGUAGES[ending] == "device"
        units.append(Compilation(source, on_device, settings[on_device]))
    if recorded["extra_objects"]:
        notes.append(f"{name} links {listing(recorded['extra_objects'], 3)}, which is left out")
    links = [*(f"-l{n}" for n in recorded["libraries"]), *map(str, recorded["extra_link_args"])]
    return Extension(name, tuple(units), linked_libraries(links))


def _packages(recorded: Mapping[str, Any], place: Place) -> Iterator[tuple[str, str]]:
    """Top-level names only: a package ships with all that its folder holds."""
    folders = recorded.get("package_dir") or {}
    named = [(name, "") for name in recorded.get("packages") or ()]
    for name, ending in [*named, *((name, ".py") for name in recorded.get("py_modules") or ())]:
        top = name.replace("/", ".").partition(".")[0]
        ending = ending if top == name else ""
        path = place.in_fork(folders.get(top) or posixpath.join(folders.get("", ""), top + ending))
        if top.isidentifier() and path and (place.root / path).exists():
            yield top, path
