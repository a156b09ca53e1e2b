"""The compiler command of each unit, the bridge's own included."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._backends.step import FIXED_TIME, PROJECT, Command, Unit
from build_tools._build.layout import FORK, staged_path
from build_tools._plan.flags import bridge_defines, standard
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import Toolchain
from build_tools._util.files import fingerprint

_TAKE_A_PATH = ("-include", "-isystem", "-idirafter")
_FOR_EDITORS = re.compile(rf"-([DUI]|std=|m(avx|sse|f16c|fma|arch=)).*|{'|'.join(_TAKE_A_PATH)}")
_BRIDGE_FLAGS = ("-O2", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")


@dataclass(frozen=True)
class Commands:
    recipe: Recipe
    toolchain: Toolchain
    debug_paths: Mapping[str, str] = field(default_factory=dict)

    def for_unit(self, unit: Unit, source: str) -> Command:
        """Without its output. `source` is the unit's path in the project, or its batch's."""
        compilers, flags = self.toolchain.compilers, self._unit_flags(unit, PROJECT)
        maps = [
            f"-fdebug-prefix-map={PROJECT}/{old}={new}" for old, new in self.debug_paths.items()
        ]
        if unit.language == "device":
            device = backend_of(self.recipe).compiler
            start = device.command(compilers, flags + device.debug_map_flags(maps), source)
        else:
            flags += maps
            compiler = compilers.cc if unit.language == "c" else compilers.cxx
            start = [str(compiler), "-fPIC", *flags, *FIXED_TIME, "-x", unit.language]
        return (*start, "-c", str(PROJECT / source))

    def for_bridge(self, with_objects: bool = False) -> Iterator[tuple[str, Command]]:
        """Each source with its command."""
        recipe, compilers = self.recipe, self.toolchain.compilers
        of_backend = backend_of(recipe).linker.bridge_sources(recipe, compilers)
        flags = [
            *self._path_flags(["generated"], PROJECT, on_device=False),
            f"-std={standard(recipe, 'c++17')}",
            *_BRIDGE_FLAGS,
            *(f"-D{define}" for define in bridge_defines(recipe)),
        ]
        units = [recipe.library.abi, *(["objects"] if with_objects else [])]
        for name in (*(f"units/{unit}.cpp" for unit in units), *of_backend, "units/undefined.cpp"):
            source = f"bridge/src/{name}"
            yield source, (str(compilers.cxx), "-fPIC", *flags, "-c", str(PROJECT / source))

    def preprocessor_passes(self, unit: Unit) -> Iterator[tuple[str, Command]]:
        """Each pass's name, and its command without an input, to be run in the project."""
        compilers, flags = self.toolchain.compilers, self._unit_flags(unit, Path())
        if unit.language != "device":
            yield unit.source, (str(compilers.cxx), "-x", unit.language, *flags)
            return
        compiler = backend_of(self.recipe).compiler
        for name, command in compiler.preprocessor_passes(compilers, flags, unit.archs):
            yield f"{unit.source} for {name}", command

    def for_editor(self, unit: Unit, real_path: Callable[[str], str]) -> list[str]:
        """The flags that tell clang what the unit's text means."""
        compilers, compiler = self.toolchain.compilers, backend_of(self.recipe).compiler
        own = self._unit_flags(unit, PROJECT)
        pairs = zip(["", *own], own, strict=False)
        kept = [
            flag for last, flag in pairs if last in _TAKE_A_PATH or _FOR_EDITORS.fullmatch(flag)
        ]
        flags = [
            re.sub(rf"{re.escape(str(PROJECT))}/(.*)", lambda p: real_path(p[1]), f) for f in kept
        ]
        if unit.language == "device":
            return [*compiler.editor_flags(compilers, unit.archs), *flags]
        return ["-x", unit.language, *flags]

    def _unit_flags(self, unit: Unit, root: Path) -> list[str]:
        paths = self._path_flags([*map(staged_path, unit.include)], root, unit.language == "device")
        header = ["-include", str(root / define_header(unit))] if unit.header_defines else []
        return [*paths, *unit.flags, *header]

    def _path_flags(self, include: Sequence[str], root: Path, on_device: bool) -> list[str]:
        """Include folders below `root`, the bridge's first, and what the platform needs."""
        toolchain, compiler = self.toolchain, backend_of(self.recipe).compiler
        first, system = "bridge/include", [toolchain.torch_include]
        if toolchain.torch_libraries:
            # torch's real headers come first. The bridge then supplies only pybind and its own.
            system += [toolchain.torch_include / "torch/csrc/api/include", root / first]
            first = "bridge/libtorch"
        flags = [f"-I{root / folder}" for folder in (first, *include)]
        for folder in (*system, *toolchain.compilers.include):
            flags += ["-isystem", str(folder)]
        if compiler.fallback_headers:
            flags += ["-idirafter", str(root / compiler.fallback_headers)]
        of_platform = toolchain.compilers.platform_flags
        flags += map(compiler.host_flag, of_platform) if on_device else of_platform
        if root.parts:
            # __FILE__ ends up in error messages, and must not name the build machine's folders.
            # gcc uses the last prefix that matches.
            maps = (f"-ffile-prefix-map={p}/=" for p in (*toolchain.folders, root, root / FORK))
            flags += map(compiler.host_flag, maps) if on_device else maps
        return flags


def define_header(unit: Unit) -> str:
    return f"generated/defines-{fingerprint(unit.header_defines)}.h"
