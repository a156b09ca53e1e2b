"""CSV files as people and spreadsheets save them."""

import codecs
import csv
import io
import re
from decimal import Decimal

Row = dict[str, str]

MAX_BYTES = 16 << 20
# A number as a spreadsheet may format it: 16.0 or 1.60E+01. `1e5` may be a name.
_FORMATTED_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20}|(\.\d{1,20})?[eE][+-]\d\d)")


def read_rows(data: bytes) -> tuple[list[str], list[Row]]:
    """The columns and the rows, without blank lines and `#` comments. Raises `ValueError`."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    text = re.sub(r"\Asep=.(?=[\r\n])", "", text)  # Excel's hint for the delimiter
    first = next((line for line in text.splitlines() if line.strip()[:1] not in ("", "#")), "")
    delimiter = max(",;\t", key=first.count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    columns: list[str] = []
    rows, header_line = [], 0
    try:
        for line in reader:
            cells = [_plain(cell.strip()) for cell in line]
            if not any(cells) or cells[0].startswith("#"):
                continue
            while len(cells) > len(columns) and not cells[-1]:
                cells.pop()
            if not columns:
                columns, header_line = cells, reader.line_num
            elif len(cells) != len(columns):
                raise ValueError(
                    f"line {reader.line_num} has {len(cells)} cells for {len(columns)} columns. "
                    f"The header is line {header_line}; start a title or a comment with `#`."
                )
            else:
                rows.append(dict(zip(columns, cells, strict=True)))
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from error
    if len(set(columns)) < len(columns):
        raise ValueError(f"two columns have the same name in {columns}")
    return columns, rows


def _plain(cell: str) -> str:
    """A whole number in plain digits, since a kernel is looked up by the text of its cells."""
    if _FORMATTED_NUMBER.fullmatch(cell) or (
        cell.isdecimal() and not cell.isascii() and len(cell) < 20
    ):
        number = Decimal(cell)
        if number == int(number):
            return str(int(number))
    return cell
