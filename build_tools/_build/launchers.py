"""Compares a kernel table with the kernels that the compiled code names.

The wheel's table tells users which shapes work, but the fork's launcher picks the kernel.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from build_tools._cxx.includes import Code
from build_tools._plan.model import KernelTable, Plan
from build_tools._util import listing

_WORD = re.compile(r"[\w.$-]+")
_SHOWN = 3


def launcher_warnings(plan: Plan) -> Iterator[str]:
    words = _compiled_words(plan) if plan.tables else set()
    for name, settings in plan.recipe.tables.items():
        tables = [table for table in plan.tables if table.name == name]
        rows = [row for table in tables for row in table.rows]
        files = {r[settings.symbol_column]: r[settings.file_column] for r in rows}
        unnamed = [file for symbol, file in files.items() if symbol not in words]
        if len(unnamed) == len(files):
            continue  # the launcher computes the names, or gets them from Python
        if unnamed:
            cure = "`env` of [[generate]] for each arch" if plan.recipe.generate else "the launcher"
            yield (
                f"tables.{name} lists {listing(unnamed, _SHOWN)}, but no compiled file names the "
                f"kernel, so the launcher may never select it. Check {cure}."
            )
        listed = {posixpath.basename(row[settings.file_column]) for row in rows}
        yield from _unlisted(plan, tables, words - listed, listed)


def _unlisted(
    plan: Plan, tables: Sequence[KernelTable], words: Collection[str], listed: Collection[str]
) -> Iterator[str]:
    """A fallback is written by hand, so it can fall behind the launcher."""
    endings = tuple({posixpath.splitext(file)[1] for file in listed})
    missing = defaultdict[str, set[str]](set)
    for table in (table for table in tables if not table.from_fork):
        for folder, file in map(posixpath.split, plan.sources.fork.readable):
            if folder == table.folder and file.endswith(endings) and file in words:
                missing[table.origin].add(file)
    for origin, files in missing.items():
        yield (
            f"the compiled code names {listing(sorted(files), _SHOWN)}, which the wheel does not "
            f"ship. Add a row to {origin}."
        )


def _compiled_words(plan: Plan) -> set[str]:
    code, units = Code(plan.sources), defaultdict(list)
    for unit in plan.units:
        units[unit.include, unit.flags].append(unit.source)
    files = {path for search, own in units.items() for path in code.reach(own, *search).files}
    return {word for path in files for word in _WORD.findall(code.source(path).code)}
