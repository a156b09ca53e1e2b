"""Links the static CUDA runtime, and finds the driver's functions only at run time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from build_tools._backends.cuda.device_link import is_relocatable
from build_tools._backends.cuda.targets import TABLE, of_cuda
from build_tools._backends.protocol import Linker, Packaging
from build_tools._backends.target import Target
from build_tools._binaries.demangle import demangle
from build_tools._binaries.linkage import Linkage, read_linkage
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import Compilers, Toolchain


class CudaLinker(Linker):
    torch_suffix = "cuda"

    def bridge_sources(self, recipe: Recipe, compilers: Compilers) -> list[str]:
        aten = ["aten/cuda.cpp"] if recipe.library.abi == "stable" else []
        return [*aten, "cuda_driver.cpp"] if _driver_stub(recipe, compilers) else aten

    def forwarded_symbols(
        self, recipe: Recipe, compilers: Compilers, torch_gpu_shim: Sequence[str]
    ) -> dict[str, list[str]]:
        if not (stub := _driver_stub(recipe, compilers)):
            return {}
        return {"cuda_driver": sorted(n for n in read_linkage(stub).exports if n.startswith("cu"))}

    def libraries(self, recipe: Recipe, compilers: Compilers) -> list[str]:
        forwarded = "cuda" if _driver_stub(recipe, compilers) else None
        own = (name for name in recipe.library.libraries if name != forwarded)
        links = any(is_relocatable(part.cuda_flags) for part in (recipe.library, *recipe.units))
        return [*own, *(["cudadevrt"] if links else []), "cudart_static"]

    def stub_file(self, soname: str) -> str:
        return "libcuda.so" if soname == "libcuda.so.1" else soname

    def explain_undefined(self, symbols: Sequence[str], objects: Mapping[str, Path]) -> str | None:
        """Reads the objects, since nvcc warns only in the run that compiles the caller."""
        for title, path in objects.items():
            code = path.read_bytes()
            for symbol in (s for s in symbols if f"__device_stub_{s}".encode() in code):
                return (
                    f"the kernel template {demangle(symbol, 400)} is instantiated in {title}, but "
                    "another unit launches it. From CUDA 13, nvcc allows that only within a unit.\n"
                    'Add "-static-global-template-stub=false" to library.cuda_flags, or launch '
                    "the kernel from the unit that instantiates it."
                )
        return None

    def needs_device(self, linkage: Linkage) -> bool:
        return any("cu" in name for name in linkage.needed)


class CudaPackaging(Packaging):
    def oldest_driver(
        self, toolkit: str | None, has_machine_code: bool, compression: Sequence[str] = ()
    ) -> str | None:
        major = (toolkit or "").partition(".")[0]
        if has_machine_code and major == "12" and "zstd" in compression:
            return f"NVIDIA driver {TABLE['oldest_drivers']['12.4']} or newer"
        if has_machine_code and major in TABLE["oldest_drivers"]:
            return f"NVIDIA driver {TABLE['oldest_drivers'][major]} or newer"
        return f"an NVIDIA driver for CUDA {major if has_machine_code else toolkit} or newer"

    def record_fields(self, archs: Sequence[Target], toolchain: Toolchain) -> dict[str, Any]:
        return {"runs_on": {t.name: (t.number, t.newest_capability) for t in of_cuda(archs)}}


def _driver_stub(recipe: Recipe, compilers: Compilers) -> Path | None:
    """The toolkit's stub library of the driver, if the recipe links `cuda`."""
    places = (folder / "libcuda.so" for folder in compilers.library_folders)
    return next(filter(Path.exists, places), None) if "cuda" in recipe.library.libraries else None
