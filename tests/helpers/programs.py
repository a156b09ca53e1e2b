"""Programs from conda-forge that only tests need."""

import functools

from build_tools import Options, Reporter
from build_tools._toolchains import conda


@functools.cache
def conda_program(name, *packages):
    def install(prefix):
        conda.install(conda.solve(list(packages), None, prefix.parent), prefix, prefix.parent)

    cache = Options().open_cache(Reporter())
    return cache.folder("toolchains", f"{name}-for-tests", install) / "bin" / name
