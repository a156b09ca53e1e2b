"""What a build uses but does not put into the wheel, so that the lock need not pin it."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from build_tools._toolchains import libtorch, torch_headers, wheels
from build_tools._toolchains.model import Toolchain, conda_platform, versions
from build_tools._toolchains.platforms import conda_subdir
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


def find_libtorch_for(platform: str, oldest_torch: str, cache: Cache) -> Path:
    """The same from torch's own wheel, for a platform other than x86-64."""
    [(file, sha256)] = wheels.pin("torch", oldest_torch, platform, cache).items()
    return libtorch.provisioned(file, sha256, cache)[1]


@dataclass(frozen=True)
class Emulator:
    """qemu's user mode, which needs no root and no binfmt_misc, and a Python that it runs."""

    qemu: Path
    sysroot: Path  # with the oldest glibc that a wheel's tag allows
    python: Path

    @property
    def command(self) -> list[str | Path]:
        libraries = f"LD_LIBRARY_PATH={self.python.parent.parent / 'lib'}"
        return [self.qemu, "-L", self.sysroot, "-E", libraries, self.python]


def find_emulator(platform: str, cache: Cache) -> Emulator:
    """For loading a cross-compiled library."""
    program, subdir = f"qemu-execve-{platform}", conda_subdir(platform)
    sysroot = f"sysroot_{subdir} {versions()['sysroot']}.*"
    qemu = _installed("emulator", program, cache, True, more=[sysroot])
    python = f"python {versions()['emulated_python']}.*"
    prefix = _installed("emulated-python", python, cache, True, subdir=subdir)
    if not (qemu and prefix):
        raise ToolchainError(
            f"a build for {platform} loads its library under qemu, which is not in the cache. "
            "Run once without --offline."
        )
    root = qemu / f"{platform}-conda-linux-gnu/sysroot"
    return Emulator(qemu / "bin" / program, root, prefix / "bin/python")


def _installed(
    kind: str,
    spec: str,
    cache: Cache,
    may_install: bool,
    more: Sequence[str] = (),
    subdir: str | None = None,
) -> Path | None:
    name = f"{kind}-{fingerprint(spec, *more, subdir or conda_platform())}"
    if (cache.offline or not may_install) and not cache.has("toolchains", name):
        log.debug("%s is not used, because it is not in the cache and may not be installed", spec)
        return None

    def install(prefix: Path) -> None:
        from build_tools._toolchains import conda

        cache.reporter.note(f"installing {spec}")
        packages = conda.solve([spec, *more], None, prefix.parent, subdir)
        conda.install(packages, prefix, prefix.parent)

    return cache.folder("toolchains", name, install)
