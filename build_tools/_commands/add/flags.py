"""Translates a compiler's command line into recipe settings, without default or unsafe flags."""

import contextlib
import itertools
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from build_tools._commands.add.fork_build import BuildPaths, CompileSettings
from build_tools._recipe import values

NO_HALF_MACROS = (
    "__CUDA_NO_HALF_OPERATORS__",
    "__CUDA_NO_HALF_CONVERSIONS__",
    "__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "__CUDA_NO_HALF2_OPERATORS__",
)

_JOINED = re.compile(r"(-I|-isystem|-iquote|-D|-U)=?(.+)", re.DOTALL)
_SHORT_FORMS = {
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--pre-include": "-include",
    "--std": "-std",
    "--generate-code": "-gencode",
    "--gpu-architecture": "-arch",
    "--gpu-code": "-code",
    "--amdgpu-target": "--offload-arch",
    "--compiler-options": "-Xcompiler",
    "--compiler-bindir": "-ccbin",
    "--threads": "-t",
    "--relocatable-device-code": "-rdc",
}
_FOLDERS = ("-I", "-isystem", "-iquote")
_PTXAS = ("-Xptxas", "--ptxas-options")
_UNWANTED_WITH_VALUE = ("-o", "-x", "-t", "-ccbin", "-MF", "-MT", "-MQ", "-L", "--keep-dir")
_WITH_VALUE = {
    *(*_FOLDERS, *_PTXAS, *_UNWANTED_WITH_VALUE),
    *("-D", "-U", "-include", "-std", "-gencode", "-arch", "-code", "--offload-arch", "-Xcompiler"),
    *("-Xcudafe", "-Xcicc", "-Xfatbin", "-Xlinker", "--fatbin-options", "--default-stream"),
    *("-diag-suppress", "--diag-suppress", "-maxrregcount", "--maxrregcount", "--split-compile"),
    "-rdc",
}
# Flags that every build already has, that only print reports, or that add debug information.
_UNWANTED = re.compile(
    r"-(c|MD|MMD|O3|fPIC|pthread|pipe|shared|fvisibility=hidden|fdiagnostics-color.*|t\d+|Werror"
    r"|g\d?|g(gdb|dwarf|line).*|lineinfo|-generate-line-info|-?(source|src)-in-ptx|-?keep|-?time.*"
    r"|-?expt-relaxed-constexpr|-?forward-unknown-to-host-compiler|v|-verbose|-?res(ource)?-usage"
    r"|-?warn-.*|-?no-compress|[Ll].+|Wl,.*)"
)
_UNSUPPORTED = {
    r"-m(arch|tune|cpu)=native": "a wheel must run on other machines",
    r"-G|--device-debug": "it makes a debug build",
    r"-flto.*|-dlto|--dlink-time-opt": "LTO is not supported",
    r"-fgpu-rdc": "only nvcc's relocatable device code is supported",
}
_RESERVED_MACROS = re.compile(
    r"(TORCH_(EXTENSION_NAME|API_INCLUDE_EXTENSION_H|TARGET_VERSION)|_GLIBCXX_USE_CXX11_ABI"
    r"|Py_LIMITED_API|PYBIND11_\w+|\w+_EXPORTS|USE_(C10D_\w+|DISTRIBUTED|RPC|TENSORPIPE))$"
)
_TOOLKIT_FOLDER = re.compile(r"(/(cuda|rocm|toolkit)[\d.-]*|/targets/\w+-linux)/include/?$")


@dataclass
class _Translator:
    on_device: bool
    paths: BuildPaths
    notes: list[str]
    include: dict[str, None] = field(default_factory=dict)
    defines: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    archs: dict[str, None] = field(default_factory=dict)
    std: str | None = None
    uses_toolkit: bool = False

    def add_option(self, option: str, value: str | None) -> None:
        if option in ("-rdc", "-dc", "--device-c"):
            self.flags = [flag for flag in self.flags if flag != "-rdc=true"]
            self.flags += ["-rdc=true"] if self.on_device and value != "false" else []
        elif value is None:
            if self._is_wanted(option):
                self._add(option)
        elif option in _FOLDERS:
            self._add_folder(value)
        elif option == "-D":
            self._define(value)
        elif option == "-U":
            self.defines.pop(value, None)
            self._add(f"-U{value}")
        elif option == "-include":
            self._force_include(value)
        elif option == "-std":
            year = re.sub(r"^(gnu|c)\+\+", "", value).replace("2a", "20").replace("2b", "23")
            self.std = f"c++{year}" if year in ("20", "23") else "c++17"
        elif option in ("-gencode", "-arch", "-code", "--offload-arch"):
            self._add_archs(option, value)
        elif option in (*_PTXAS, "-Xcompiler"):
            if kept := list(filter(self._is_wanted, re.split(r"[,\s]+", value.strip("'\"")))):
                self._add(f"{option}={','.join(kept)}")
        elif option not in _UNWANTED_WITH_VALUE:
            self._add(f"{option}={value}")

    def _is_wanted(self, flag: str) -> bool:
        for pattern, reason in _UNSUPPORTED.items():
            if re.fullmatch(pattern, flag):
                self.notes.append(f"{flag} is left out, because {reason}")
                return False
        return bool(flag) and not _UNWANTED.fullmatch(flag)

    def _add(self, flag: str) -> None:
        try:
            check = values.cuda_flag if self.on_device else values.flag
            if check(flag) not in self.flags or not flag.startswith("-U"):
                self.flags.append(flag)
        except ValueError as error:
            self.notes.append(f"a flag is left out: {error}")

    def _add_folder(self, path: str) -> None:
        if (folder := self.paths.in_fork(path)) is not None:
            self.include[folder] = None
        elif _TOOLKIT_FOLDER.search(path):
            self.uses_toolkit = True
        elif not re.search(r"(?i)torch|cuda|rocm|python|toolkit|not-installed|^/usr/include", path):
            self.notes.append(f"the include folder {path} is left out: it is outside the fork")

    def _define(self, define: str) -> None:
        name = re.split(r"[(=]", define)[0]
        if f"-U{name}" in self.flags:
            self.flags.remove(f"-U{name}")
        try:
            if not _RESERVED_MACROS.match(name):
                self.defines[name] = values.define(define)
        except ValueError as error:
            self.notes.append(f"a macro is left out: {error}")

    def _force_include(self, path: str) -> None:
        header = self.paths.in_fork(path)
        if header and (self.paths.root / header).is_file():
            self.include[posixpath.dirname(header) or "."] = None
            path = posixpath.basename(header)
        if "/" in path and header is None:
            self.notes.append(f"-include {path} is left out, because it is outside the fork")
        elif re.fullmatch(r"[\w.][\w./+-]*", path):
            self.flags += ["-include", path]
        else:
            self.notes.append(
                f"-include {path!r} is left out, because a recipe's flag cannot name it"
            )

    def _add_archs(self, option: str, value: str) -> None:
        code = value.partition("code=")[2] if option == "-gencode" else value
        names = re.findall(r"(?:sm|compute)_\d+[af]?|gfx[\w:+-]+", code)
        if option == "-arch":  # means machine code for that GPU, and PTX for later ones
            names += [name.replace("sm_", "compute_") for name in names]
        self.archs.update(dict.fromkeys(names))


def translate(
    words: Sequence[str],
    on_device: bool,
    paths: BuildPaths,
    notes: list[str],
    resplit: bool = False,
) -> CompileSettings:
    """`resplit` is for setup.py files, which often put an option and its value in one word."""
    translator = _Translator(on_device, paths, notes)
    for option, value in _options(list(_resplit(words)) if resplit else words):
        translator.add_option(option, value)
    if on_device:
        # Every build defines these, as torch does, so the recipe lists only those that are unset.
        absent = [
            f"-U{name}" for name in NO_HALF_MACROS if translator.defines.pop(name, None) is None
        ]
        translator.flags += [flag for flag in absent if flag not in translator.flags]
    return CompileSettings(
        include=tuple(translator.include),
        defines=tuple(translator.defines.values()),
        flags=tuple(translator.flags),
        std=translator.std,
        archs=tuple(translator.archs),
        uses_toolkit=translator.uses_toolkit,
    )


def _resplit(words: Sequence[str]) -> Iterator[str]:
    for word in words:
        parts = [word]
        if not word.startswith(("-D", "-I", "-Xcompiler=")) and word.startswith("-"):
            with contextlib.suppress(ValueError):
                parts = shlex.split(word)
        yield from parts


def _options(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        name = _SHORT_FORMS.get(name, name)
        if name in _WITH_VALUE:
            yield name, value if equals else next(remaining, "")
        elif joined := _JOINED.fullmatch(word):
            yield joined[1], joined[2]
        else:
            yield word, None


def whole_options(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Keeps an option and its value together, where they are two words."""
    remaining = iter(words)
    for word in remaining:
        takes_value = _SHORT_FORMS.get(word, word) in _WITH_VALUE
        yield (word, *itertools.islice(remaining, takes_value))
