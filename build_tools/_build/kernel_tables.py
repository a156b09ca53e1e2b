"""Checks each row of a kernel table against its code object, and puts both in the wheel."""

import posixpath
from collections.abc import Iterator
from typing import Any

from build_tools._backends import backend_of
from build_tools._build.layout import module_folder
from build_tools._plan.model import KernelTable, Plan
from build_tools._util import BuildError, first_lines, suggest
from build_tools._util.globs import nearest_path


def check_tables(plan: Plan) -> None:
    problems = [problem for table in plan.tables for problem in _problems(plan, table)]
    if problems:
        raise BuildError("\n  ".join(["a kernel table is wrong:", *first_lines(problems, 10)]))


def code_object_entries(plan: Plan) -> dict[str, bytes]:
    """By path in the wheel."""
    return {
        f"{module_folder(plan.recipe)}/{_shipped_as(table, file)}": plan.sources.fork.read(
            _source(table, file)
        )
        for table in plan.tables
        for _, file, _ in _rows(plan, table)
    }


def tables_record(plan: Plan) -> dict[str, dict[str, list[dict[str, Any]]]]:
    record: dict[str, dict[str, list[dict[str, Any]]]] = {name: {} for name in plan.recipe.tables}
    for table in plan.tables:
        record[table.name][table.arch] = [
            {"shape": shape, "symbol": symbol, "file": _shipped_as(table, file)}
            for symbol, file, shape in _rows(plan, table)
        ]
    return record


def _rows(plan: Plan, table: KernelTable) -> Iterator[tuple[str, str, dict[str, str]]]:
    settings = plan.recipe.tables[table.name]
    for row in table.rows:
        shape = dict(row)
        yield (
            shape.pop(settings.symbol_column),
            posixpath.normpath(shape.pop(settings.file_column)),
            shape,
        )


def _source(table: KernelTable, file: str) -> str:
    return posixpath.normpath(posixpath.join(table.folder, file))


def _shipped_as(table: KernelTable, file: str) -> str:
    return f"code_objects/{table.arch}/{table.name}/{file}"


def _problems(plan: Plan, table: KernelTable) -> Iterator[str]:
    fork = plan.sources.fork
    for number, (symbol, file, _) in enumerate(_rows(plan, table), start=1):
        where, path = f"{table.origin}, row {number}", _source(table, file)
        if file.split("/")[0] in ("", ".."):
            yield f"{where}: {file} is outside {table.folder or 'the source'}"
            continue
        if fork.resolve(path) not in fork.file_set:
            beside = [other for other in fork.files if other.startswith(table.folder)]
            only = " Or add it to `source.only`." if plan.recipe.source.only else ""
            yield f"{where}: the source has no {path}. {nearest_path(path, beside)}{only}"
            continue
        try:
            code = backend_of(plan.recipe).device_code.read_code_object(fork.read(path))
        except ValueError as error:
            yield f"{where}: {path} is not a code object: {error}"
            continue
        processor, kernels = code.arch.partition(":")[0], [kernel.name for kernel in code.kernels]
        if processor != table.arch:
            yield f"{where}: {path} is code for {processor}, not for {table.arch}"
        elif symbol not in kernels:
            yield f"{where}: {path} has no kernel {symbol}. {suggest(symbol, kernels)}"
