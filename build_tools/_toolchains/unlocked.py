"""What a build uses but does not put into the wheel, so that the lock need not pin it."""

import os
import shutil
from pathlib import Path

from build_tools._toolchains import torch_headers
from build_tools._toolchains.model import Toolchain, conda_platform, versions
from build_tools._util import Cache, ToolchainError, log
from build_tools._util.files import fingerprint

SCCACHE_VARIABLE = "KERNEL_WHEELS_SCCACHE"


def find_sccache(cache: Cache, may_install: bool) -> Path | None:
    """A build goes on without it."""
    try:
        if chosen := os.environ.get(SCCACHE_VARIABLE):
            if found := shutil.which(chosen):
                return Path(found).absolute()
            raise ToolchainError(f"{SCCACHE_VARIABLE} is {chosen}, which is not a program")
        prefix = _installed("sccache", versions()["sccache"], cache, may_install)
        return prefix and prefix / "bin/sccache"
    except ToolchainError as error:
        cache.reporter.warn(f"nothing is cached, because sccache is missing: {error}")
        return None


def find_libtorch(oldest_torch: str, toolchain: Toolchain, cache: Cache) -> Path:
    """The folder of a real CPU libtorch, for loading a library whose initialisers call torch."""
    if toolchain.origin == "system" and (installed := torch_headers.installed_torch()):
        return installed / "lib"
    spec = torch_headers.spec(oldest_torch).replace("cpu_*", "cpu_generic_*")
    if prefix := _installed("libtorch-runtime", spec, cache, may_install=True):
        return prefix / "lib"
    raise ToolchainError(
        "the library calls torch as it loads, so the build needs a libtorch, and none is in the "
        "cache. Run once without --offline."
    )


def _installed(kind: str, spec: str, cache: Cache, may_install: bool) -> Path | None:
    name = f"{kind}-{fingerprint(spec, conda_platform())}"
    if (cache.offline or not may_install) and not cache.has("toolchains", name):
        log.debug("%s is not used, because it is not in the cache and may not be installed", spec)
        return None

    def install(prefix: Path) -> None:
        from build_tools._toolchains import conda

        cache.reporter.note(f"installing {spec}")
        conda.install(conda.solve([spec], None, prefix.parent), prefix, prefix.parent)

    return cache.folder("toolchains", name, install)
