"""Runs the setup.py of the current folder as far as its `setup()`: `record.py MACHINE OUT_FILE`.

No command runs, so nothing is compiled and no prebuilt wheel is fetched.
"""

import contextlib
import email.message
import json
import os
import runpy
import socket
import sys
import traceback
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, NoReturn

import setuptools
import stand_ins  # type: ignore[import-not-found]

_ROOT = Path.cwd()
_OUT = Path(sys.argv[2])
_LISTS = ("sources", "include_dirs", "undef_macros", "libraries", "extra_objects")
_METADATA = ("name", "version", "description", "license", "license_expression")
_LAYOUT = ("packages", "package_dir", "py_modules", "install_requires", "entry_points", "scripts")

switches: dict[str, None] = {}


def _finish(result: dict[str, Any]) -> NoReturn:
    _OUT.write_text(json.dumps(result, default=_plain))
    os._exit(0)


def _plain(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)


def _note_switches() -> None:
    class Watched(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            callers = (
                frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))
            )
            caller = next((file for file in callers if not _is_environ_itself(file)), "")
            if caller.startswith(str(_ROOT)):
                switches[name] = None
            return super().__getitem__(name)

    os.environ.__class__ = Watched


def _is_environ_itself(file: str) -> bool:
    return file.removesuffix(">").removesuffix(".py").endswith(("/os", " os", "_collections_abc"))


def _go_offline() -> None:
    def not_found(url: Any, *_: Any, **__: Any) -> NoReturn:
        # Scripts that look for a prebuilt wheel take this answer as the sign to compile.
        headers = email.message.Message()
        raise urllib.error.HTTPError(str(url), 404, "kernel-wheels add is offline", headers, None)

    def unreachable(*_: Any, **__: Any) -> NoReturn:
        raise OSError("kernel-wheels add is offline")

    urllib.request.urlopen = not_found
    socket.getaddrinfo = unreachable
    socket.socket.connect = unreachable  # type: ignore[method-assign]


def _described(extension: Any) -> dict[str, Any]:
    return {
        "name": extension.name,
        **{name: list(map(str, getattr(extension, name) or ())) for name in _LISTS},
        "define_macros": extension.define_macros or [],
        "extra_compile_args": extension.extra_compile_args or [],
        "extra_link_args": extension.extra_link_args or [],
    }


def _configured(given: dict[str, Any]) -> dict[str, Any]:
    """With what setup.cfg and pyproject.toml add."""
    found = {name: given[name] for name in (*_METADATA, *_LAYOUT) if given.get(name) is not None}
    # A project that setuptools cannot read still has what setup() was given.
    with contextlib.suppress(Exception, SystemExit):
        distribution: Any = setuptools.Distribution({"script_name": "setup.py", **found})
        distribution.parse_config_files(ignore_option_errors=True)
        found |= {name: getattr(distribution.metadata, name, None) for name in _METADATA}
        found |= {name: getattr(distribution, name, None) for name in _LAYOUT}
    return found


def _setup(**given: Any) -> NoReturn:
    read = list(switches)
    extensions = [e for e in given.get("ext_modules") or () if isinstance(e, setuptools.Extension)]
    _finish(
        {
            **_configured(given),
            "cwd": Path.cwd(),
            "extensions": list(map(_described, extensions)),
            "undefined": [
                n for n in stand_ins.HALF_SWITCHES if f"-D{n}" not in stand_ins.nvcc_flags
            ],
            "switches": read,
            "asked_for_gpu": "gpu" in stand_ins.questions,
        }
    )


def _run_script() -> None:
    import distutils.core  # type: ignore[import-not-found,unused-ignore]

    setuptools.setup = distutils.core.setup = _setup
    script = _ROOT / "setup.py"
    if not script.exists():
        _setup()
    sys.argv[:] = [str(script), "bdist_wheel"]
    sys.path[0] = str(_ROOT)
    try:
        runpy.run_path(str(script), run_name="__main__")
    except ModuleNotFoundError as error:
        _show(error)
        _finish({"missing": (error.name or "").partition(".")[0]})
    except Exception as error:
        _show(error)
    except SystemExit as error:
        print(f"it exited with {error.code!r}")
    else:
        print("it ended without calling setup()")
    _finish({"failed": True, "switches": list(switches)})


def _show(error: Exception) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(str(_ROOT))]
    print(*traceback.format_list(own[-3:]), *traceback.format_exception_only(error), sep="")


if __name__ == "__main__":
    machine = json.loads(sys.argv[1])
    stand_ins.install(machine, machine["missing"])
    _go_offline()
    _note_switches()
    _run_script()
