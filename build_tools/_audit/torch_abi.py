"""A library's imports against the releases of torch that its wheel admits."""

from collections.abc import Iterable, Iterator

from packaging.specifiers import SpecifierSet

from build_tools._audit.findings import Finding, Grouped, not_checked, warning
from build_tools._audit.loader import File
from build_tools._audit.process import Process
from build_tools._audit.torch_symbols import SHIM, Minor, shim, torch_may_export
from build_tools._binaries.linkage import TORCH_CPP
from build_tools._util.text import counted

_MINORS = [(major, minor) for major in (1, 2, 3) for minor in range(60)]
_IMPORTS = "{library} imports {names}"


def oldest_torch(process: Process) -> str | None:
    """None if all that it imports of the C shim is in the oldest release known."""
    names = (name for file in process.files for name in _imports(file, process))
    newest = max((shim().added.get(name, shim().oldest) for name in names), default=shim().oldest)
    return _text(newest) if newest > shim().oldest else None


def check_torch(process: Process) -> Iterator[Finding]:
    grouped = Grouped()
    ranges = [(wanted, _admitted_minors(wanted)) for wanted in process.claims.torch_ranges()]
    for file in process.files:
        names = _imports(file, process)
        tied = [n for n in names if TORCH_CPP.match(n) and torch_may_export(n)]
        functions = list(filter(SHIM.match, names))
        if unknown := [name for name in functions if name not in shim().added]:
            releases = f"{_text(shim().oldest)} to {_text(shim().newest)}"
            message = f"{_IMPORTS}, which the CUDA builds of torch {releases} do not have"
            if "torch" not in process.dependencies.seen:
                grouped.add(not_checked("torch-version", message), file.label, unknown)
        for wanted, minors in ranges:
            is_claimed = process.contents.is_wheel and len(minors) > 1
            if tied:
                count, example = counted(len(tied), "C++ torch symbol"), min(tied, key=len)
                imports = f"{file.label} imports {count}, such as {example}"
                if is_claimed:
                    message = f"{imports}. They hold for one torch, but {_claim(wanted)}"
                    yield _unless_guarded(Finding("torch-abi", message), file, wanted, process)
                else:
                    yield warning("torch-abi", f"{imports}, so it runs on one torch only")
                    if "torch" not in process.dependencies.seen and not process.contents.record:
                        message = "whether torch has the C++ symbols that {library} imports"
                        grouped.add(not_checked("torch-abi", message), file.label)
            if process.contents.is_wheel and minors:
                for finding, own in _check_shim(functions, wanted, minors, process):
                    grouped.add(_unless_guarded(finding, file, wanted, process), file.label, own)
    yield from grouped


def _imports(file: File, process: Process) -> list[str]:
    """Those that may be torch's: not weak, and not the wheel's own."""
    return [
        reference.name
        for reference in file.linkage.references
        if (SHIM.match(reference.name) or TORCH_CPP.match(reference.name))
        and reference.name not in process.exports
    ]


def _check_shim(
    functions: Iterable[str], wanted: SpecifierSet | None, minors: list[Minor], process: Process
) -> Iterator[tuple[Finding, list[str]]]:
    table, oldest = shim(), minors[0]
    known = [name for name in functions if name in table.added]
    if not known:
        return
    needed = max(table.added[name] for name in known)
    newest = [name for name in known if table.added[name] == needed]
    since = f"{_IMPORTS}, new in torch {_text(needed)}"
    if needed > max(oldest, table.oldest):
        yield Finding("torch-version", f"{since}, but {_claim(wanted)}"), newest
    elif oldest < table.oldest:
        message = f"{_IMPORTS}, which torch before {_text(table.oldest)} may lack"
        yield not_checked("torch-version", f"{message}; {_claim(wanted)}"), known
    elif needed == oldest and _admits_snapshots(wanted, oldest) and not process.contents.record:
        # Our own wheels admit them on purpose, and their loader explains a missing function.
        message = f"{since}, which its pre-releases may lack; {_claim(wanted)}"
        yield not_checked("torch-version", message), newest
    for name in known:
        if name in table.removed and minors[-1] >= table.removed[name]:
            gone = f"gone since torch {_text(table.removed[name])}"
            yield Finding("torch-version", f"{_IMPORTS}, {gone}, but {_claim(wanted)}"), [name]


def _unless_guarded(
    finding: Finding, file: File, wanted: SpecifierSet | None, process: Process
) -> Finding:
    """A wheel that also serves without torch, or has a build for each, decides as it loads."""
    usage = process.usage
    may_choose = wanted is None or usage.has_alternatives(process.binary(file))
    if finding.severity == "error" and may_choose and usage.reads_torch_version:
        why = "the script that loads its libraries reads torch's version"
        return not_checked(finding.check, f"{finding.message}; {why}")
    return finding


def _admitted_minors(wanted: SpecifierSet | None) -> list[Minor]:
    """A minor release counts if any version of it is admitted, a pre-release too."""
    if wanted is None:
        return _MINORS
    named = [specifier.version.removesuffix(".*") for specifier in wanted]

    def admits(minor: Minor) -> bool:
        prefix = _text(minor)
        own = [v for v in named if v.startswith(prefix) and not v[len(prefix) :][:1].isdigit()]
        candidates = [f"{prefix}.0", f"{prefix}.1", f"{prefix}.99", *own]
        return any(wanted.filter(candidates, prereleases=True))

    return list(filter(admits, _MINORS))


def _admits_snapshots(wanted: SpecifierSet | None, minor: Minor) -> bool:
    return wanted is not None and wanted.contains(f"{_text(minor)}.0a0", prereleases=True)


def _claim(wanted: SpecifierSet | None) -> str:
    return f"the wheel allows {f'torch{wanted}' if wanted else 'any torch'}"


def _text(minor: Minor) -> str:
    return "{}.{}".format(*minor)
