"""The compile cache's program. It does not change a wheel, so the lock does not pin it."""

import os
import shutil
from pathlib import Path

from build_tools._toolchains.model import conda_platform, versions
from build_tools._util.cache import Cache
from build_tools._util.errors import ToolchainError
from build_tools._util.files import fingerprint

VARIABLE = "KERNEL_WHEELS_SCCACHE"


def find(cache: Cache, may_install: bool) -> Path | None:
    """A build goes on without it."""
    try:
        return _find(cache, may_install and not cache.offline)
    except ToolchainError as error:
        cache.reporter.warn(f"nothing is cached, for want of sccache: {error}")
        return None


def _find(cache: Cache, may_install: bool) -> Path | None:
    if chosen := os.environ.get(VARIABLE):
        if found := shutil.which(chosen):
            return Path(found).absolute()
        raise ToolchainError(f"{VARIABLE} is {chosen}, which is no program")
    spec = versions()["sccache"]
    name = f"sccache-{fingerprint(spec, conda_platform())}"
    if not may_install and not cache.has("toolchains", name):
        return None

    def install(prefix: Path) -> None:
        from build_tools._toolchains import conda

        conda.install(conda.solve([spec], None, prefix.parent), prefix, prefix.parent)

    return cache.folder("toolchains", name, install) / "bin/sccache"
