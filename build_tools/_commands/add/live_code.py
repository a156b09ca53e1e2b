"""The code that the compilers may see: a plan's units and headers, without dead `#if` branches."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_tools._backends import backend_of, vendor_words
from build_tools._cxx.conditions import Macros
from build_tools._cxx.includes import Code, Include
from build_tools._cxx.source import Directive, Source
from build_tools._plan.model import Plan, Sources, Unit
from build_tools._recipe.model import Recipe
from build_tools._util import log

# Compilers and system headers may define these.
_MAYBE_DEFINED = re.compile(
    rf"_|(CUDART|CUB|THRUST|TORCH|C10|AT|NV|{'|'.join(vendor_words()).upper()})_"
)
_OF_OTHER_PLATFORMS = re.compile(r"_WIN|_MSC|__APPLE|__CUDACC_RTC|__clang|__MUSA|__CCE|__SYCL")


@dataclass(frozen=True)
class LiveCode:
    sources: dict[str, Source]  # with the lines that are live for any unit
    outside: list[Include]  # of headers that the fork does not have


def live_code(plan: Plan) -> LiveCode:
    return live_code_of(plan.recipe, Code(plan.sources), plan.units)


def live_code_of(recipe: Recipe, code: Code[Sources], all_units: Iterable[Unit]) -> LiveCode:
    outside = []
    alike: dict[object, list[Unit]] = defaultdict(list)
    for unit in all_units:
        alike[unit.include, unit.flags, unit.header_defines].append(unit)
    live: dict[str, set[Directive]] = defaultdict(set)
    for units in alike.values():
        first, paths = units[0], [unit.source for unit in units]
        reach = code.reach(paths, first.include, first.flags, _macros(recipe, first))
        outside += reach.missing
        for path, directives in reach.files.items():
            live[path] |= directives
        for item in reach.unknown:
            log.debug("%s:%d is not followed, because only the compiler can resolve %s", *item)
    return LiveCode({path: code.source(path).only(live[path]) for path in live}, outside)


def _macros(recipe: Recipe, unit: Unit) -> Macros:
    # torch uses CUDA's names for other GPUs too.
    of_others = tuple(f"_{word.upper()}" for word in vendor_words("cuda", recipe.library.backend))

    def is_predefined(name: str) -> bool | None:
        is_absent = any(word in f"_{name}" for word in of_others) or _OF_OTHER_PLATFORMS.match(name)
        return None if _MAYBE_DEFINED.match(name) and not is_absent else False

    macros = Macros(is_predefined)
    major, minor, *_ = recipe.wheel.torch.split(".")
    torch = f"TORCH_VERSION_MAJOR={major}", f"TORCH_VERSION_MINOR={minor}"
    in_flags = (flag[2:] for flag in unit.flags if flag.startswith("-D"))
    hipified = backend_of(recipe).forks.hipified_macros if recipe.uses_hipify else ()
    for define in (*hipified, *in_flags, *unit.header_defines, *torch):
        name, equals, body = define.partition("=")
        macros.define(name.partition("(")[0], body if equals else "1")
    return macros


def needed(code: LiveCode, linked: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Libraries to link and conda packages to provision, which torch or a full toolkit has."""
    libraries = dict.fromkeys(linked)
    packages: dict[str, None] = {}
    for row in _needs():
        if "calls" in row and any(source.calls(row["calls"]) for source in code.sources.values()):
            log.debug("%s is linked, because the fork calls it", row["library"])
            libraries[row["library"]] = None
        is_included = any(item.name.startswith(tuple(row["headers"])) for item in code.outside)
        if "package" in row and (is_included or row.get("library") in libraries):
            packages[row["package"]] = None
    return tuple(libraries), tuple(packages)


def packages_with(headers: Iterable[str]) -> list[str]:
    """The conda packages that have these headers."""
    rows = (row for name in headers for row in _needs() if name.startswith(tuple(row["headers"])))
    return list(dict.fromkeys(row["package"] for row in rows))


def _needs() -> list[dict[str, Any]]:
    return list(json.loads(Path(__file__).with_name("needs.json").read_bytes()))
