"""The errors and warnings that an audit reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from build_tools._binaries.demangle import demangle
from build_tools._util.text import counted, listing

NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    severity: Literal["error", "warning"] = "error"  # only an error fails the audit


def warning(check: str, message: str) -> Finding:
    return Finding(check, message, "warning")


def not_checked(check: str, message: str) -> Finding:
    return warning(check, f"{NOT_CHECKED}: {message}")


class Grouped:
    """Merges findings that differ only in the names that they list. Warnings merge across files."""

    def __init__(self) -> None:
        self._groups: dict[tuple[Finding, str], tuple[dict[str, None], dict[str, None]]] = {}

    def add(self, template: Finding, library: str, names: Iterable[str] = ()) -> None:
        """The template's message contains `{library}`, and may contain `{names}`."""
        key = (template, library if template.severity == "error" else "")
        libraries, listed = self._groups.setdefault(key, ({}, {}))
        libraries[library] = None
        listed.update(dict.fromkeys(names))

    def __iter__(self) -> Iterator[Finding]:
        for (template, _), (libraries, names) in self._groups.items():
            first, *others = libraries
            subject = f"{first} (and {counted(len(others), 'other file')})" if others else first
            most = 12 if template.severity == "error" else 3
            message = template.message.replace("{library}", subject)
            message = message.replace("{names}", listing(list(map(demangle, names)), most))
            yield Finding(template.check, message, template.severity)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
