"""A fork of CUDA sources, and what torch's own CUDAExtension makes of a fork on ROCm."""

import contextlib
import io
import runpy
import sys

import pytest

from build_tools._build.translation import translated
from build_tools._sources.sync import sync, tree_entries

from helpers import snapshot, write_files
from helpers.wheels import PROBES

CUDA_FORK = snapshot(PROBES / "cuda_sources")


def extensions_on_rocm(fork):
    """Runs setup.py with the real torch, told that it has ROCm. hipify writes into `fork`."""
    import setuptools
    import torch
    from torch.utils import cpp_extension

    given, home = {}, fork.with_name("rocm")
    write_files(home, {"bin/hipcc": "#!/bin/sh\necho HIP version: 6.4.0\n"})
    (home / "bin/hipcc").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()):
        patch.chdir(fork)
        patch.setattr(sys, "argv", ["setup.py", "build"])
        patch.setenv("HIP_ARCHITECTURES", "gfx942")
        patch.setenv("ROCM_PATH", str(home))
        patch.setattr(setuptools, "setup", given.update)
        patch.setattr(torch.version, "hip", "6.4.0")
        patch.setattr(torch.cuda, "is_available", lambda: True)
        for name in ("IS_HIP_EXTENSION", "ROCM_HOME", "HIP_HOME"):
            patch.setattr(cpp_extension, name, str(home))
        runpy.run_path(str(fork / "setup.py"), run_name="__main__")
    return given["ext_modules"]


def as_torch_hipifies(plan, folder):
    """The sources of each module, and the files that hipify wrote."""
    sync(folder, tree_entries(plan.sources.fork, "fork"))
    before = snapshot(folder / "fork")
    sources = {e.name: sorted(e.sources) for e in extensions_on_rocm(folder / "fork")}
    after = snapshot(folder / "fork").items()
    return sources, {p: text for p, text in after if before.get(p) != text and ".pyc" not in p}


def as_we_hipify(plan, folder, toolchain, cache):
    done = translated(plan, folder, toolchain, cache)
    units = done.plan.units
    sources = {m: sorted(unit.source for unit in units if unit.module == m) for m in plan.modules}
    return sources, {path: done.plan.sources.read(path) for path in done.originals}
