"""nvcc's flags and commands."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from build_tools._backends.cuda import device_link, nvcc_stages
from build_tools._backends.cuda.steps import split
from build_tools._backends.cuda.targets import of_cuda
from build_tools._backends.protocol import Compiler, StepContext
from build_tools._backends.step import Command, Step, depfile_flags, unit_id
from build_tools._backends.target import Target
from build_tools._toolchains.model import Compilers
from build_tools._util import listing
from build_tools._util.process import attempt

_CHOOSES_COMPRESSION = re.compile(r"-no-compress|-compress-mode|-compress(=|$)")


class Nvcc(Compiler):
    endings = (".cu",)
    flags_key = "cuda_flags"
    default_flags = (
        *("-O3", "--expt-relaxed-constexpr"),
        *("-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__"),
        *("-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__"),
        "-Xcompiler=-fvisibility=hidden",
    )

    debug_flags = ("-g", "-lineinfo")

    def arch_flags(self, archs: Sequence[Target]) -> list[str]:
        return [target.gencode for target in of_cuda(archs)]

    def host_flag(self, flag: str) -> str:
        return f"-Xcompiler='{flag}'"  # nvcc runs a shell

    def debug_map_flags(self, maps: list[str]) -> list[str]:
        return []  # cicc has no such option, so the steps change the preprocessor's line markers

    def editor_flags(self, compilers: Compilers, archs: Sequence[Target]) -> list[str]:
        assert compilers.device
        homes = (folder.parent for folder in compilers.include if (folder / "cuda.h").exists())
        home = next(homes, compilers.device.parent.parent)
        return [
            *("-x", "cuda", f"--cuda-path={home}", "--cuda-host-only", "-nocudalib"),
            *("--no-cuda-version-check", "-Wno-unknown-cuda-version"),
            f"-idirafter{Path(__file__).with_name('editor_include')}",
        ]

    def command(self, compilers: Compilers, flags: Sequence[str], source: str) -> list[str]:
        """Without FIXED_TIME, since nvcc's preprocessor never runs through sccache."""
        host = ["-forward-unknown-to-host-compiler", f"-ccbin={compilers.cxx}", "-Xcompiler=-fPIC"]
        flags = [*flags, *_compression(compilers, flags)]
        return [*_nvcc(compilers), *host, *flags, "-x", "cu", *_naming_flags(source)]

    def steps(self, whole: Sequence[Step], context: StepContext) -> Iterator[list[Step]]:
        stages_of = functools.cache(lambda nvcc: nvcc_stages.stages_of(nvcc, context.environment))
        first_with: dict[frozenset[int], str] = {}
        for source, step in sorted({u.source: s for s in whole for u in s.units}.items()):
            first_with.setdefault(_capabilities(step), source)
        unsplit = []
        for step in whole:
            [command] = step.commands
            if stages := stages_of(command[: command.index(_naming_flags(step.source)[0])]):
                tag = unit_id(first_with[_capabilities(step)])[:8] if len(first_with) > 1 else ""
                yield list(split(step, stages, tag, context))
            else:
                unsplit.append(step.title)
                assembler = (f"-Xcompiler={','.join(step.assembler_depfile)}",)
                commands = ((*command, *depfile_flags("nvcc")),)
                yield [replace(step, commands=commands, assembler_depfile=assembler)]
        if unsplit:
            context.reporter.warn(
                f"nvcc compiles {listing(unsplit, 3)} in one step, which sccache does not cache"
            )

    def is_relocatable(self, flags: Sequence[str]) -> bool:
        return device_link.is_relocatable(flags)

    def can_link(self, target: Target) -> bool:
        return not of_cuda([target])[0].ptx

    def device_link(
        self,
        step: Step,
        compilers: Compilers,
        archs: Sequence[Target],
        flags: Sequence[str],
        archives: Sequence[Path],
        context: StepContext,
    ) -> Step:
        host = [f"-ccbin={compilers.cxx}", "-Xcompiler=-fPIC"]
        nvcc = [*_nvcc(compilers), *host, *self.arch_flags(archs), *_compression(compilers, flags)]
        archives = [*archives, *compilers.static_libraries(["cudadevrt"])]
        return device_link.with_commands(step, nvcc, archives, context.environment)

    def preprocessor_passes(
        self, compilers: Compilers, flags: Sequence[str], archs: Sequence[Target]
    ) -> Iterator[tuple[str, Command]]:
        gencodes = self.arch_flags(archs)
        others = (flag for flag in flags if flag not in gencodes)
        host = ("-forward-unknown-to-host-compiler", "-ccbin", str(compilers.cxx))
        nvcc = (*_nvcc(compilers), *host, "-x", "cu", *others)
        for target, gencode in zip(archs, gencodes, strict=True):
            yield target.name, (*nvcc, gencode)
        yield "the host", (*nvcc, gencodes[0], "-Xcompiler=-U__CUDA_ARCH__")

    def front_end_runs(self, passes: Sequence[Command]) -> list[Command]:
        """`--cuda` reads the host code too, which `--ptx` does only with __CUDA_ARCH__ defined."""
        return [(*passes[0], "--cuda", *_syntax_only(passes[0][0]))]


def _nvcc(compilers: Compilers) -> Command:
    return (str(compilers.device), *compilers.device_flags)


def _compression(compilers: Compilers, flags: Sequence[str]) -> Command:
    """Before CUDA 13 it is LZ4, since zstd would rule out the drivers from 525 to 549."""
    if any(_CHOOSES_COMPRESSION.search(flag) for flag in flags):
        return ()
    has_all = any("-compress-all" in flag for flag in flags)
    has_zstd = Version(compilers.cuda_version or "0") >= Version("13")
    return (
        *([] if has_all else ["-Xfatbin=-compress-all"]),
        *(["--compress-mode=size"] if has_zstd else []),
    )


@functools.cache
def _syntax_only(nvcc: str) -> Command:
    """An older nvcc lacks the option, and compiles the device code."""
    option = "-fdevice-syntax-only"
    return (option,) if option.encode() in attempt([nvcc, "--help"]).stdout else ()


def _naming_flags(source: str) -> list[str]:
    return [f"-X{tool}=--orig_src_path_name={unit_id(source)}" for tool in ("cudafe", "cicc")]


def _capabilities(step: Step) -> frozenset[int]:
    return frozenset(target.number for target in of_cuda(step.units[0].archs))
