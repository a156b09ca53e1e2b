"""Finds and reads each kernel table, for each arch."""

import posixpath
from collections.abc import Iterator, Sequence

from build_tools._backends.target import Target, processor
from build_tools._plan.model import KernelTable, Sources
from build_tools._recipe.model import Recipe, for_arch
from build_tools._util import InputError, suggest
from build_tools._util.csv import read_rows


def kernel_tables(
    recipe: Recipe, sources: Sources, targets: Sequence[Target]
) -> Iterator[KernelTable]:
    for name, settings in recipe.tables.items():
        for arch in dict.fromkeys(map(processor, targets)):
            where, path = f"{recipe.path}: tables.{name}", for_arch(settings.csv, arch)
            fallback = settings.fallback and for_arch(settings.fallback, arch)
            from_fork = sources.fork.resolve(path) in sources.fork.file_set
            if not from_fork and fallback not in sources.tables:
                also = f", and the recipe's folder has no {fallback}" if fallback else ""
                raise InputError(f"{where}: for {arch}, the source has no {path}{also}")
            origin = path if from_fork else str(fallback)
            try:
                columns, rows = read_rows(
                    sources.fork.read(path) if from_fork else sources.tables[origin]
                )
            except ValueError as error:
                raise InputError(f"{where}: {origin}: {error}") from error
            for column in (settings.symbol_column, settings.file_column):
                if column not in columns:
                    raise InputError(
                        f"{where}: {origin} has no column {column!r}. {suggest(column, columns)}"
                    )
                if empty := [n for n, row in enumerate(rows, start=1) if not row[column]]:
                    raise InputError(
                        f"{where}: {origin}, row {empty[0]} has no {column}. "
                        "Fill it in, delete the row, or start it with `#`."
                    )
            if not rows:
                raise InputError(f"{where}: {origin} has no rows")
            folder = (
                for_arch(settings.objects, arch) if settings.objects else posixpath.dirname(path)
            )
            yield KernelTable(name, arch, origin, from_fork, folder, tuple(rows))
