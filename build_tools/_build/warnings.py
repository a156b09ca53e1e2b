"""Warnings about what the wheel leaves out or renames."""

import re
from collections.abc import Iterator

from build_tools._build.launchers import launcher_warnings
from build_tools._plan.contents import loads_by_path
from build_tools._plan.model import Plan
from build_tools._util import listing
from build_tools._util.files import utf8_name

# Also as nvcc passes it on, as in -Xcompiler=-O2,-g.
_HOST_DEBUG_FLAG = re.compile(r"(?:^|[=, ])(?:-g(?:gdb)?[1-3]?|-gdwarf(?:-\d)?|--debug)(?:$|[, ])")


def host_debug_flags(plan: Plan) -> list[str]:
    flags = dict.fromkeys(flag for unit in plan.units for flag in unit.flags)
    return [flag for flag in flags if _HOST_DEBUG_FLAG.search(flag)]


def plan_warnings(plan: Plan) -> Iterator[str]:
    if debug := host_debug_flags(plan):
        yield (
            f"the recipe has {listing(debug)}, but debug information for host code is stripped "
            "from the wheel. The library in `objects/`, beside the build's log, keeps it after a "
            "build with --reuse objects."
        )
    if not plan.recipe.library.load_by_path and (script := loads_by_path(plan)):
        yield (
            f"{script} loads a library by its path. If that is {plan.recipe.library.module}, "
            'set library.load_by_path = ".so".'
        )
    yield from launcher_warnings(plan)
    for path in (*plan.python_files, *plan.sources.python.readable, *plan.sources.smoke):
        if utf8_name(path) != path:
            yield f"{path} ships as {utf8_name(path)}, since names in a wheel must be UTF-8"
