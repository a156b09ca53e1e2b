"""One thing that an audit found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    severity: Literal["error", "warning"] = "error"  # only an error fails the audit


def warning(check: str, message: str) -> Finding:
    return Finding(check, message, "warning")


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
