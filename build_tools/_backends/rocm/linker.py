"""Links no HIP runtime: the library takes each function from the one that torch has loaded."""

from collections.abc import Sequence
from typing import Any

from build_tools._backends.protocol import Linker, Packaging
from build_tools._backends.rocm.toolchain import hip_version, runtime_symbols
from build_tools._backends.target import Target
from build_tools._binaries.linkage import Linkage
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import Compilers, Toolchain


class RocmLinker(Linker):
    def bridge_sources(self, recipe: Recipe, compilers: Compilers) -> list[str]:
        return ["aten/cuda.cpp", "aten/hip_runtime.cpp"]

    def forwarded_symbols(
        self, recipe: Recipe, compilers: Compilers, torch_gpu_shim: Sequence[str]
    ) -> dict[str, list[str]]:
        return {"hip_forwarded": [*torch_gpu_shim, *runtime_symbols(compilers.include)]}

    def problem_with(self, linkage: Linkage) -> str | None:
        for name in (name for name in linkage.needed if name.startswith("libamdhip64")):
            return (
                f"the library needs {name}, which could load a second HIP runtime beside torch's. "
                "Remove amdhip64 from library.libraries."
            )
        return None


class RocmPackaging(Packaging):
    def oldest_driver(
        self, toolkit: str | None, has_machine_code: bool, compression: Sequence[str] = ()
    ) -> str | None:
        return "ROCm 6 or newer"

    def record_fields(self, archs: Sequence[Target], toolchain: Toolchain) -> dict[str, Any]:
        return {"hip": hip_version(toolchain.compilers.include)}
