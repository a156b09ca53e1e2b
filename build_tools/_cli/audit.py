"""Check any wheel or shared library, with no GPU and without running it."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

import build_tools
from build_tools._cli.output import columns, print_json, section, show
from build_tools._util.text import counted, listing

if TYPE_CHECKING:
    from build_tools._audit.compare import Comparison

_MOST_LINES = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wheel", metavar="WHEEL", help="a wheel, a shared library or a code object")
    parser.add_argument(
        "--device",
        action="append",
        default=[],
        help="require code for it, such as 10.3, gfx950 or A2; may be repeated",
    )
    parser.add_argument(
        "--with",
        dest="dependencies",
        metavar="PATH",
        action="append",
        default=[],
        help="a dependency's wheel, a Python environment or a folder of libraries to resolve "
        "libraries and symbols against; may be repeated",
    )
    parser.add_argument("--against", metavar="OLD", help="also compare it with this older build")
    parser.add_argument("--max-size", metavar="MB", type=float, help="fail if the file is larger")
    parser.add_argument("--kernels", action="store_true", help="also list every kernel")


def run(arguments: argparse.Namespace) -> int:
    report = build_tools.audit(
        arguments.wheel,
        device=arguments.device,
        against=arguments.against,
        max_size_mb=arguments.max_size,
        dependencies=arguments.dependencies,
    )
    if arguments.json:
        print_json(report.as_json(kernels=arguments.kernels))
    else:
        show("\n".join(_lines(report, arguments.kernels)))
    return 0 if report.ok else 1


def _lines(report: "build_tools.AuditReport", with_kernels: bool) -> Iterator[str]:
    from build_tools._audit.findings import NOT_CHECKED, megabytes

    yield f"{report.path.name}: {megabytes(report.size)}"
    libraries = report.as_json(with_kernels)["libraries"]
    for library in (library for library in libraries if library["host"] or with_kernels):
        rows = [
            (a, counted(c["kernels"], "kernel"), megabytes(c["size"]))
            for a, c in library["archs"].items()
        ]
        needs = [f"needs {listing(library['needed'], 20)}"] * bool(library["needed"])
        kernels = (
            (
                k["arch"],
                f"{k['size']} B",
                f"{k['registers']} registers",
                f"{k['spills']} spills",
                k["name"],
            )
            for k in library.get("kernels", ())
            if k["size"]
        )
        yield from section(library["path"], [*columns(rows), *needs, *columns(list(kernels))])
    loose = [library for library in libraries if not library["host"]]
    summary = {
        "code": ", ".join(
            f"{arch} ({megabytes(size)})" for arch, size in report.size_by_arch.items()
        ),
        "loose code objects": len(loose),
        "devices that every library covers": listing(report.devices, 40),
        "oldest torch by its C symbols": report.oldest_torch,
        "oldest platform by its symbols": report.oldest_platform,
    }
    yield from section("In all", (f"{name}: {value}" for name, value in summary.items() if value))
    if report.comparison:
        yield from section(f"Against {report.comparison.old}", _compared(report.comparison))
    yield from section(
        "Findings", (f"{f.severity}: {f.check}: {f.message}" for f in report.findings)
    )
    verdict = counted(len(report.errors), "error") if report.errors else "no error"
    unchecked = sum(finding.message.startswith(NOT_CHECKED) for finding in report.findings)
    yield f"\nAudited, not run: {verdict}" + (f", {unchecked} not checked" if unchecked else "")


def _compared(comparison: "Comparison") -> Iterator[str]:
    old, new = comparison.size
    yield f"size: {old:,} to {new:,} bytes ({new / old - 1:+.1%})"
    for change in comparison.operators or ():
        yield from (
            f"{sign} {schema}" for sign, schema in (("-", change.old), ("+", change.new)) if schema
        )
    yield f"kernels: {comparison.unchanged_kernels:,} the same, {len(comparison.kernels):,} not"
    for kernel in comparison.kernels[:_MOST_LINES]:
        figures = (
            f"{name} {pair[0]} to {pair[1]}"
            for name in ("size", "registers", "spills")
            for pair in [getattr(kernel, name)]
        )
        state = (
            "added"
            if kernel.size[0] is None
            else "removed"
            if kernel.size[1] is None
            else ", ".join(figures)
        )
        yield f"  {kernel.arch} {kernel.name[:100]}: {state}"
    if len(comparison.kernels) > _MOST_LINES:
        yield "  --json has the rest"
