"""Checks the kernel tables in a wheel against the code objects beside them."""

import posixpath
from collections.abc import Iterator

from build_tools._audit.findings import Finding
from build_tools._backends import device_backends
from build_tools._binaries.demangle import demangle
from build_tools._recipe.model import TableSettings
from build_tools._util import listing
from build_tools._util.csv import read_rows
from build_tools._wheel.contents import Contents

Row = tuple[str, str, str | None]  # a code object's path, a symbol, and the arch if it is known


def check_tables(contents: Contents) -> Iterator[Finding]:
    objects = {binary.path: binary for binary in contents.binaries}
    for table, rows in (*_csv_tables(contents), *_recorded_tables(contents)):
        problems = []
        for path, symbol, arch in rows:
            code = objects[path].code if path in objects else {}
            if not code:
                problems.append(f"the code object {path}, which the wheel lacks")
            elif arch and not any(name.partition(":")[0] == arch for name in code):
                problems.append(f"{path}, which is for {listing(list(code))} and not {arch}")
            elif not any(symbol in own.kernels for own in code.values()):
                problems.append(f"the kernel {demangle(symbol)}, which {path} lacks")
        if problems:
            yield Finding("table", f"{table} names {listing(list(dict.fromkeys(problems)), 3)}")


def _csv_tables(contents: Contents) -> Iterator[tuple[str, list[Row]]]:
    symbol, file = TableSettings.symbol_column, TableSettings.file_column
    with_objects = (b for b in device_backends().values() if b.device_code.elf_machine)
    prefixes = tuple(prefix for backend in with_objects for prefix in backend.targets.prefixes)
    for path, text in contents.texts.items():
        try:
            columns, rows = read_rows(text) if path.endswith(".csv") else ([], [])
        except ValueError:
            continue  # some other CSV
        if symbol in columns and file in columns:
            folder = posixpath.dirname(path)
            arch = next((part for part in folder.split("/") if part.startswith(prefixes)), None)
            files = (posixpath.normpath(posixpath.join(folder, row[file])) for row in rows)
            yield path, [(name, row[symbol], arch) for name, row in zip(files, rows, strict=True)]


def _recorded_tables(contents: Contents) -> Iterator[tuple[str, list[Row]]]:
    if not (record := contents.record):
        return
    for name, by_arch in record["tables"].items():
        folder = record["module"].replace(".", "/")
        rows: list[Row] = [
            (f"{folder}/{r['file']}", r["symbol"], arch)
            for arch, listed in by_arch.items()
            for r in listed
        ]
        yield f"the table {name}", rows
