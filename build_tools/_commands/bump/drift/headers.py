"""Where a header that an include does not find may be: in the fork, or in the toolchain."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from build_tools._backends import vendor_words
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.follow import folder_for
from build_tools._commands.bump.drift.moves import shared_length
from build_tools._cxx.includes import Include
from build_tools._sources.snapshot import Snapshot

# What the compilers, torch and the system provide. A fork may write these in quotes too.
PROVIDED = re.compile(
    r"\w+$|(ATen|c10|torch|pybind11|cub|thrust|cooperative_groups|nv|nvtx3|crt|sys|linux)/"
    rf"|({'|'.join(vendor_words())})(/|\.h$|Typedefs|_(runtime|b?fp?\d|pipeline|occup|profiler))"
    r"|cu(blas|fft|rand|solver|sparse|Complex)|nv(ml|rtc|ToolsExt)"
    r"|(std\w+|assert|ctype|errno|fenv|float|limits|math|string|time|inttypes|complex|unistd|dlfcn"
    r"|fcntl|signal|pthread|malloc|omp|\w+intrin|mma|Python|cooperative_groups|math_constants"
    r"|device_launch_parameters|(builtin|library|driver|device|vector|math)_(types|functions))\.h$"
)


def was_in_fork(include: Include, old: Compiled) -> bool:
    """Whether the old pin had this header, or others of its library."""
    folder, slash, _ = include.name.partition("/")
    return any(
        other.spelling == include.spelling
        or (slash and folder != ".." and other.name.startswith(f"{folder}/"))
        for other in old.found
    )


def is_of_toolchain(include: Include, old: Compiled) -> bool:
    """Such as <cuda/std/limits>, even if the fork has a copy somewhere."""
    is_provided = include.spelling.startswith("<") and PROVIDED.match(include.name)
    return bool(is_provided) and not was_in_fork(include, old)


class FoundHeader(NamedTuple):
    path: str
    folder: str | None  # the include folder that the recipe would need for it


def find_headers(
    old: Compiled, now: Compiled, whole: Snapshot, missing: Collection[Include]
) -> Iterator[tuple[Include, FoundHeader]]:
    """For each include that finds no header, the fork's file that it most likely means."""
    familiar = old.code.paths.union(now.sources)
    listed = {f for settings in (now.recipe.library, *now.recipe.units) for f in settings.include}
    by_name = defaultdict(list)
    for path in whole.files if missing else ():
        by_name[posixpath.basename(path)].append(path)
    for item in missing:
        name, is_angled = item.name, item.spelling.startswith("<")
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(item.path), name))
        same_named = by_name[posixpath.basename(name)]
        if is_angled and "/" not in name:  # such as the system's <fenv.h>
            same_named = [path for path in same_named if path not in familiar]
        same_named.sort(
            key=lambda p: (
                folder_for(name, [p]) not in listed,
                p not in now.code.paths,
                -shared_length(p, beside),
            )
        )
        if beside in whole.files and not is_angled:
            yield item, FoundHeader(beside, None)
        elif folder := folder_for(name, same_named):
            header = posixpath.normpath(f"{folder}/{name}")
            is_enough = folder in now.recipe.library.include
            yield item, FoundHeader(header, None if is_enough else folder)
