"""The types of the wheel's record. mypy checks every key; at run time they are plain dicts."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from build_tools._selftest.record import Operator, PythonObject, Record, TableRow
else:
    Operator = PythonObject = Record = TableRow = dict

__all__ = ["Operator", "PythonObject", "Record", "TableRow"]
