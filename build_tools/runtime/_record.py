"""The types of the wheel's record. mypy checks every key; at run time they are plain dicts."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from build_tools._selftest.record import Operator, Record, TableRow
else:
    Operator = Record = TableRow = dict

__all__ = ["Operator", "Record", "TableRow"]
