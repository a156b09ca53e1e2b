"""CSV files as people and spreadsheets save them."""

import codecs
import csv
import io
import re

Row = dict[str, str]

MAX_BYTES = 16 << 20


def read_rows(data: bytes) -> tuple[list[str], list[Row]]:
    """The columns and the rows, less blank lines and `#` comments. Raises `ValueError`."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    text = re.sub(r"\Asep=.(?=[\r\n])", "", text)  # Excel's hint; the header shows as much
    first = next((line for line in text.splitlines() if line.strip()[:1] not in ("", "#")), "")
    delimiter = max(",;\t", key=first.count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    columns: list[str] = []
    rows = []
    try:
        for line in reader:
            cells = [re.sub(r"^(\d+)\.0+$", r"\1", cell.strip()) for cell in line]
            if not any(cells) or cells[0].startswith("#"):
                continue
            while len(cells) > len(columns) and not cells[-1]:
                cells.pop()
            if not columns:
                columns = cells
            elif len(cells) != len(columns):
                raise ValueError(
                    f"line {reader.line_num} has {len(cells)} cells for {len(columns)} columns"
                )
            else:
                rows.append(dict(zip(columns, cells, strict=True)))
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from error
    if len(set(columns)) < len(columns):
        raise ValueError(f"two columns have the same name in {columns}")
    return columns, rows
