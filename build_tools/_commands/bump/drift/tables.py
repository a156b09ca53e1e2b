"""Rows that a kernel table gained or lost."""

from collections.abc import Sequence
from dataclasses import dataclass

from build_tools._util.csv import Row, read_rows


@dataclass(frozen=True)
class TableChange:
    path: str
    added: tuple[Row, ...]
    removed: tuple[Row, ...]
    columns_added: tuple[str, ...]
    columns_removed: tuple[str, ...]
    problem: str | None = None  # why its rows could not be compared


def table_change(path: str, old: bytes, new: bytes) -> TableChange | None:
    """Rows are compared by the columns that both pins have, so order and layout are no change."""
    try:
        (old_columns, before), (new_columns, after) = read_rows(old), read_rows(new)
    except ValueError as error:
        return TableChange(path, (), (), (), (), str(error))
    shared = [column for column in new_columns if column in old_columns]

    def only_in(rows: Sequence[Row], others: Sequence[Row]) -> tuple[Row, ...]:
        known = {tuple(row[column] for column in shared) for row in others if shared}
        return tuple(row for row in rows if tuple(row[column] for column in shared) not in known)

    both = bool(old_columns and new_columns)
    change = TableChange(
        path,
        only_in(after, before),
        only_in(before, after),
        tuple(column for column in new_columns if both and column not in shared),
        tuple(column for column in old_columns if both and column not in shared),
    )
    return None if change == TableChange(path, (), (), (), ()) else change
