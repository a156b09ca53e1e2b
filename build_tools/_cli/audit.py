"""Check any wheel or shared library, with no GPU and without running it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import build_tools
from build_tools._cli.arguments import Arguments, Parser
from build_tools._cli.output import Output, columns, section
from build_tools._util import counted, first_lines, listing

if TYPE_CHECKING:
    from build_tools._audit.compare import Comparison, KernelChange

_MOST_SHOWN = 30


def add_arguments(parser: Parser) -> None:
    parser.option("wheel", "WHEEL", "a wheel, a shared library or a code object")
    parser.repeated("--device", "NAME", "fail unless it has code for this device, such as H100")
    places = "look for needed libraries in this wheel, Python environment or folder"
    parser.repeated("--with", "PATH", places, dest="dependencies")
    parser.option("--against", "OLD", "also compare it with this older build")
    parser.option("--max-size", "MB", "fail if the file is larger", type=float)
    parser.switch("--kernels", "also list every kernel")


def run(arguments: Arguments) -> Output:
    given = {name: getattr(arguments, name) for name in ("device", "against", "dependencies")}
    report = build_tools.audit(arguments.wheel, max_size_mb=arguments.max_size, **given)
    data = report.as_json(kernels=arguments.kernels)
    return Output(data, _lines(report, data["libraries"]))


def _lines(report: "build_tools.AuditReport", libraries: list[dict[str, Any]]) -> Iterator[str]:
    from build_tools._audit.findings import NOT_CHECKED, megabytes

    yield f"{report.path.name}: {megabytes(report.size)}"
    for library in libraries:
        if library["host"] or "kernels" in library:
            yield from section(library["path"], _library_lines(library))
    yield from section("Kernels outside libraries", columns(list(map(_row, report.code_folders))))
    sizes = (f"{arch} ({megabytes(size)})" for arch, size in report.size_by_arch.items())
    summary = {
        "code": ", ".join(sizes),
        "code objects outside libraries": sum(not library["host"] for library in libraries),
        "devices that every library covers": listing(report.devices, 40),
        "oldest torch by its C symbols": report.oldest_torch,
        "oldest platform by its symbols": report.oldest_platform,
    }
    yield from section("Summary", (f"{name}: {value}" for name, value in summary.items() if value))
    if report.comparison:
        yield from section(f"Compared with {report.comparison.old}", _compared(report.comparison))
    findings = (f"{f.severity}: {f.check}: {f.message}" for f in report.findings)
    yield from section("Findings", findings)
    verdict = counted(len(report.errors), "error") if report.errors else "no error"
    unchecked = sum(finding.message.startswith(NOT_CHECKED) for finding in report.findings)
    yield f"\nAudited, not run: {verdict}" + (f", {unchecked} not checked" if unchecked else "")


def _row(group: dict[str, Any]) -> list[str]:
    """The last two folders name an op package's SoC and operator."""
    from build_tools._audit.findings import megabytes

    folder = "/".join(group["folder"].split("/")[-2:])
    counts = f"{counted(group['kernels'], 'kernel')} in {counted(group['files'], 'file')}"
    return [group["arch"], folder, counts, megabytes(group["size"])]


def _library_lines(library: dict[str, Any]) -> Iterator[str]:
    from build_tools._audit.findings import megabytes
    from build_tools._binaries.demangle import demangle

    archs = library["archs"].items()
    yield from columns(
        [(a, counted(c["kernels"], "kernel"), megabytes(c["size"])) for a, c in archs]
    )
    if library["compression"]:
        yield f"device code is compressed with {listing(library['compression'])}"
    if library["needed"]:
        yield f"needs {listing(library['needed'], 20)}"
    kernels = [kernel for kernel in library.get("kernels", ()) if kernel["size"]]
    cells = ["{arch}", "{size} B"]
    if any(kernel["registers"] is not None for kernel in kernels):
        cells += ["{registers} registers", "{spills} spills"]
    yield from columns(
        [[*(c.format(**k) for c in cells), demangle(k["name"], 1000)] for k in kernels]
    )


def _compared(comparison: "Comparison") -> Iterator[str]:
    old, new = comparison.size
    yield f"size: {old:,} to {new:,} bytes ({new / old - 1:+.1%})"
    for change in comparison.operators or ():
        signed = (("-", change.old), ("+", change.new))
        yield from (f"{sign} {schema}" for sign, schema in signed if schema)
    yield f"kernels: {comparison.unchanged_kernels:,} the same, {len(comparison.kernels):,} not"
    lines = first_lines(comparison.kernels, _MOST_SHOWN, ", which --json lists", _changed)
    yield from (f"  {line}" for line in lines)


def _changed(kernel: "KernelChange") -> str:
    figures = {"size": kernel.size, "registers": kernel.registers, "spills": kernel.spills}
    state = ", ".join(f"{name} {old} to {new}" for name, (old, new) in figures.items())
    if None in kernel.size:
        state = "added" if kernel.size[0] is None else "removed"
    return f"{kernel.arch} {kernel.demangled_name}: {state}"
