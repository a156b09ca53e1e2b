"""Runs ./setup.py and saves what it would build: `record.py OUT_FILE WHEEL_FOLDER`.

Only setuptools' `build` runs, without its compilers. So no prebuilt wheel is downloaded.
"""

import contextlib
import json
import os
import re
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

import kernel_wheels_stubs  # type: ignore[import-not-found]
import setuptools
from build_commands import BuildRun  # type: ignore[import-not-found]

_ROOT = Path.cwd()
_OUT, _BUILD = map(Path, sys.argv[1:])
_LISTS = ("sources", "include_dirs", "undef_macros", "libraries", "library_dirs", "extra_objects")
_METADATA = ("name", "version", "description", "license", "license_expression")
_LAYOUT = ("packages", "package_dir", "py_modules", "install_requires", "entry_points", "scripts")

env_read: dict[str, None] = {}


def _finish(result: dict[str, Any]) -> NoReturn:
    _OUT.write_text(json.dumps(result, default=_to_json))
    os._exit(0)


def _to_json(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)


def _record_env_reads() -> None:
    class RecordingEnviron(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            callers = (
                frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))
            )
            caller = next((file for file in callers if not _is_inside_os_environ(file)), "")
            if caller.startswith(str(_ROOT)):
                env_read[name] = None
            return super().__getitem__(name)

    os.environ.__class__ = RecordingEnviron


def _is_inside_os_environ(file: str) -> bool:
    return file.removesuffix(">").removesuffix(".py").endswith(("/os", " os", "_collections_abc"))


def _report_shell_scripts(event: str, arguments: tuple[Any, ...]) -> None:
    """A Python script reports itself, in sitecustomize."""
    if event == "subprocess.Popen":
        words, cwd, env = list(map(os.fsdecode, arguments[1])), arguments[2], arguments[3]
    elif event == "os.system":
        words, cwd, env = ["sh", "-c", os.fsdecode(arguments[0])], None, None
    else:
        return
    if words[0].endswith("sh") and words[1:2] == ["-c"]:
        words = ["sh", *words[1:]] if re.search(r"[;&|<>$*'\"]", words[2]) else words[2].split()
    folder = Path(os.fsdecode(cwd or ".")).resolve()
    named = words[2].split() if words[1:2] == ["-c"] else words[:2]
    if any(word.endswith(".sh") and (folder / word).is_file() for word in named):
        words[0] = Path(words[0]).name if Path(words[0]).name in ("sh", "bash") else words[0]
        variables = dict(os.environ.copy() if env is None else env)
        kernel_wheels_stubs.report(started={"words": words, "cwd": str(folder), "env": variables})


def _describe_extension(extension: Any) -> dict[str, Any]:
    return {
        "name": extension.name,
        **{name: list(map(str, getattr(extension, name) or ())) for name in _LISTS},
        "define_macros": extension.define_macros or [],
        "extra_compile_args": extension.extra_compile_args or [],
        "extra_link_args": extension.extra_link_args or [],
        "is_cuda_extension": getattr(extension, "is_cuda_extension", False),
    }


def _project_settings(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of setup(), plus the settings in setup.cfg and pyproject.toml."""
    found = {name: given[name] for name in (*_METADATA, *_LAYOUT) if given.get(name) is not None}
    # If setuptools cannot read those files, the arguments of setup() are still useful.
    with contextlib.suppress(Exception, SystemExit):
        distribution: Any = setuptools.Distribution({"script_name": "setup.py", **found})
        distribution.parse_config_files(ignore_option_errors=True)
        found |= {name: getattr(distribution.metadata, name, None) for name in _METADATA}
        found |= {name: getattr(distribution, name, None) for name in _LAYOUT}
    return found | {"metadata": {name: str(found[name]) for name in _METADATA if found.get(name)}}


def _setup(**given: Any) -> NoReturn:
    settings, cwd, build = _project_settings(given), Path.cwd(), BuildRun(_ROOT, _BUILD)
    extensions = [e for e in given.get("ext_modules") or () if isinstance(e, setuptools.Extension)]
    if (_ROOT / "setup.py").exists():
        build.run(given)
    extensions = list(({e.name: e for e in extensions} | build.extensions).values())
    _finish(
        {
            **settings,
            "cwd": cwd,
            "extensions": list(map(_describe_extension, extensions)),
            "static_libraries": dict(given.get("libraries") or ()),
            "module_files": build.module_files,
            "cmake": build.cmake,
            "failures": build.failures,
            "missing": build.missing,
            "common_nvcc_flags": kernel_wheels_stubs.common_nvcc_flags,
            "env_read": list(env_read),
            "env": os.environ.copy(),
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
        _print_error(error)
        _finish({"missing": (error.name or "").partition(".")[0]})
    except Exception as error:
        _print_error(error)
    except SystemExit as error:
        print(f"setup.py exited with {error.code!r}")
    else:
        print("setup.py ended without calling setup()")
    _finish({"failed": True, "env_read": list(env_read)})


def _print_error(error: Exception) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(str(_ROOT))]
    print(*traceback.format_list(own[-3:]), *traceback.format_exception_only(error), sep="")


if __name__ == "__main__":
    _record_env_reads()
    sys.addaudithook(_report_shell_scripts)
    _run_script()
