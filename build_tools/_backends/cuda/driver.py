"""Finds the CUDA driver's functions, which bridge/src/cuda_driver.cpp forwards at run time."""

from pathlib import Path

from build_tools._binaries.linkage import read_linkage
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import Toolchain


def driver_stub(recipe: Recipe, toolchain: Toolchain) -> Path | None:
    """The toolkit's stub of the driver, if the recipe links `cuda`."""
    if recipe.library.backend != "cuda" or "cuda" not in recipe.library.libraries:
        return None
    places = (folder / "libcuda.so" for folder in toolchain.compilers.library_folders)
    return next(filter(Path.exists, places), None)


def driver_symbols(stub: Path) -> list[str]:
    return sorted(name for name in read_linkage(stub).exports if name.startswith("cu"))
