"""The errors and warnings that an audit reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from build_tools._binaries.demangle import demangle
from build_tools._util import counted, listing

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


# What a check yields: a finding, or a template with the library and the names to fill in.
# The template's message contains `{library}`, and may contain `{names}`.
Found = Finding | tuple[Finding, str, Iterable[str]]


def merged(found: Iterable[Found]) -> Iterator[Finding]:
    """Gives one finding for each template and library. Warnings also merge across libraries."""
    groups: dict[tuple[Finding, str], tuple[dict[str, None], dict[str, None]]] = {}
    for item in found:
        if isinstance(item, Finding):
            yield item
            continue
        template, library, new_names = item
        key = (template, library if template.severity == "error" else "")
        libraries, names = groups.setdefault(key, ({}, {}))
        libraries[library] = None
        names.update(dict.fromkeys(new_names))
    for (template, _), ((first, *others), names) in groups.items():
        subject = f"{first} (and {counted(len(others), 'other file')})" if others else first
        listed = listing(list(map(demangle, names)), 12 if template.severity == "error" else 3)
        message = template.message.replace("{library}", subject).replace("{names}", listed)
        yield Finding(template.check, message, template.severity)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"
