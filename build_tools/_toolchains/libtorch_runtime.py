"""A real libtorch for the CPU, for loading a library whose initialisers call torch.

The library is not linked to it, so the lock does not pin it.
"""

from pathlib import Path

from build_tools._toolchains import torch_headers
from build_tools._toolchains.model import Toolchain, conda_platform
from build_tools._util.cache import Cache
from build_tools._util.errors import ToolchainError
from build_tools._util.files import fingerprint


def find(oldest_torch: str, toolchain: Toolchain, cache: Cache) -> Path:
    """The folder of its libraries."""
    if toolchain.origin == "system" and (installed := torch_headers.installed_torch()):
        return installed / "lib"
    spec = torch_headers.spec(oldest_torch).replace("cpu_*", "cpu_generic_*")

    def install(prefix: Path) -> None:
        if cache.offline:
            raise ToolchainError(
                "the library calls torch as it loads, so the build needs a libtorch, and none is "
                "in the cache. Run once without --offline."
            )
        from build_tools._toolchains import conda

        cache.reporter.note("installing libtorch, since the library calls torch as it loads")
        conda.install(conda.solve([spec], None, prefix.parent), prefix, prefix.parent)

    name = f"libtorch-runtime-{fingerprint(spec, conda_platform())}"
    return cache.folder("toolchains", name, install) / "lib"
