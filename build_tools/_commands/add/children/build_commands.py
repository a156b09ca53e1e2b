"""Runs a fork's setuptools `build` with the compiling left out, to see what else it does."""

import contextlib
import copy
import os
import shlex
import sys
import traceback
from pathlib import Path
from typing import Any

import setuptools
from setuptools.command.build_clib import build_clib
from setuptools.command.build_ext import build_ext

_BUILD_SYSTEMS = ("cmake", "make", "gmake", "ninja", "meson", "bazel", "cargo")
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")


def _lacks_archive(extension: Any) -> bool:
    """Whether it links something of the fork that the build has yet to make."""
    files = map(
        str, (*getattr(extension, "extra_objects", ()), *getattr(extension, "extra_link_args", ()))
    )
    inside = Path.cwd()
    folders = [
        f
        for f in map(Path, getattr(extension, "library_dirs", ()))
        if f.resolve().is_relative_to(inside)
    ]
    return any(name.endswith((".a", ".o")) and not Path(name).exists() for name in files) or any(
        not any(folder.glob("lib*.*")) for folder in folders
    )


class BuildRun:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._folder = root, folder
        self.extensions: dict[str, Any] = {}  # as they were when they would have been compiled
        self.module_files: dict[str, str] = {}
        self.failures: dict[str, str] = {}  # by command
        self.missing: str | None = None
        self.cmake: dict[str, Any] | None = None  # its first call
        self._awaits_archive = False

    def run(self, given: dict[str, Any]) -> None:
        """Leaves the wheel's files in `folder`, without the extension modules."""
        self._awaits_archive = any(map(_lacks_archive, given.get("ext_modules") or ()))
        self._stub_compiling()
        try:
            distribution: Any = setuptools.Distribution({"script_name": "setup.py", **given})
            distribution.parse_config_files(ignore_option_errors=True)
            places = {"build_base": self._folder.parent, "build_lib": self._folder}
            places["build_temp"] = self._folder.with_name("temp")
            options = distribution.get_option_dict("build")
            options.update({name: ("add", str(path)) for name, path in places.items()})
            distribution.get_option_dict("build_ext").pop("inplace", None)
        except (Exception, SystemExit) as error:
            self._fail("build", error)
            return
        if not self._run(distribution, "build"):
            # One command's failure must not hide what the other one writes.
            failure = self.failures.pop("build")
            for name in ("build_py", "build_ext"):
                self._run(distribution, name)
            self.failures = self.failures or {"build": failure}
        for path in self.module_files.values():
            Path(path).unlink(missing_ok=True)

    def _run(self, distribution: Any, command: str) -> bool:
        try:
            distribution.run_command(command)
        except (Exception, SystemExit) as error:
            self._fail(command, error)
        return command not in self.failures

    def _fail(self, command: str, error: BaseException) -> None:
        if isinstance(error, ModuleNotFoundError):
            self.missing = self.missing or (error.name or "").partition(".")[0]
        self.failures[command] = traceback.format_exception_only(error)[-1].strip()

    def _stub_compiling(self) -> None:
        def build_extension(command: Any, extension: Any) -> None:
            self.extensions[extension.name] = copy.copy(extension)
            # Scripts go on to copy, strip or rename the file.
            path = Path(command.get_ext_fullpath(extension.name)).absolute()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            self.module_files[extension.name] = str(path)

        for command in (build_ext, *build_ext.__mro__[1:]):
            if "build_extension" in vars(command):
                command.build_extension = build_extension  # type: ignore[attr-defined]
        build_clib.build_libraries = lambda *_: None  # type: ignore[method-assign]
        sys.addaudithook(self._refuse_compilers)

    def _refuse_compilers(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A script may still ask for a version, or try a flag on a file of its own."""
        if event not in ("subprocess.Popen", "os.system"):
            return
        given = arguments[1] if event == "subprocess.Popen" else ["sh", "-c", arguments[0]]
        words = list(map(os.fsdecode, given))
        if len(words) == 3 and words[1] == "-c" and words[0].endswith("sh"):
            with contextlib.suppress(ValueError):
                words = shlex.split(words[2])
        else:
            words[1:] = [word for word in words[1:] if word not in (*_BUILD_SYSTEMS, *_COMPILERS)]
        paths = [Path(word).absolute() for word in words if len(word) < 255]
        names = [word.rpartition("/")[2] for word in words]
        reads_fork = any(self._root in path.parents and path.is_file() for path in paths)
        if "cmake" in names and "--version" not in words and not self.cmake:
            cwd = os.fsdecode((arguments[2] if event == "subprocess.Popen" else None) or ".")
            self.cmake = {"words": words[names.index("cmake") + 1 :], "cwd": Path(cwd).resolve()}
        # compiler.py then shows what the archive is made of.
        may_compile = "--version" in words or self._awaits_archive
        for name in () if may_compile else names:
            if name in _BUILD_SYSTEMS or (name.rpartition("-")[2] in _COMPILERS and reads_fork):
                raise PermissionError(f"it runs {name}, and `add` compiles nothing")
