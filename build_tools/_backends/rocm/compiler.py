"""clang's flags and steps for HIP units."""

from collections.abc import Iterator, Sequence

from build_tools._backends.protocol import Compiler, StepContext
from build_tools._backends.rocm.clang_steps import Splitter
from build_tools._backends.rocm.missing import advice_for
from build_tools._backends.step import (
    FIXED_TIME,
    Command,
    Step,
    unit_id,
)
from build_tools._backends.target import Target
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import Compilers


class HipClang(Compiler):
    endings = (".hip",)
    flags_key = "hip_flags"
    defines = ("__HIP_PLATFORM_AMD__=1", "USE_ROCM=1", "HIPBLAS_V2")
    default_flags = (
        *("-O3", "-fvisibility=hidden"),
        *("-D__HIP_NO_HALF_OPERATORS__=1", "-D__HIP_NO_HALF_CONVERSIONS__=1"),
        *("-DCUDA_HAS_FP16=1", "-DHIP_ENABLE_WARP_SYNC_BUILTINS=1"),
        "-mcode-object-version=5",  # the newest that every ROCm 6 loads
        "--no-offload-new-driver",
    )
    fallback_headers = "bridge/fallback"

    def arch_flags(self, archs: Sequence[Target]) -> list[str]:
        return [f"--offload-arch={target}" for target in archs]

    def editor_flags(self, compilers: Compilers, archs: Sequence[Target]) -> list[str]:
        return [*compilers.device_flags, *self.arch_flags(archs[:1]), "--offload-host-only"]

    def command(self, compilers: Compilers, flags: Sequence[str], source: str) -> list[str]:
        clang = (str(compilers.device), *compilers.device_flags)
        return [*clang, *flags, *FIXED_TIME, f"-cuid={unit_id(source)}"]

    def steps(self, whole: Sequence[Step], context: StepContext) -> Iterator[list[Step]]:
        splitter = Splitter(context.environment)
        return (list(splitter.steps(step)) for step in whole)

    def advice(self, error: str, recipe: Recipe) -> str | None:
        return advice_for(error, recipe)

    def preprocessor_passes(
        self, compilers: Compilers, flags: Sequence[str], archs: Sequence[Target]
    ) -> Iterator[tuple[str, Command]]:
        offloads = self.arch_flags(archs)
        others = (flag for flag in flags if flag not in offloads)
        clang = (str(compilers.device), *compilers.device_flags, *others)
        for target, offload in zip(archs, offloads, strict=True):
            yield target.name, (*clang, "--offload-device-only", offload)
        yield "the host", (*clang, "--offload-host-only")
