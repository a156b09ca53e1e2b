"""Checks a library's imports against the torch versions that its wheel allows."""

from collections.abc import Iterable, Iterator

from packaging.specifiers import SpecifierSet

from build_tools._audit.claims import allows_minor
from build_tools._audit.findings import Finding, Found, not_checked, warning
from build_tools._audit.loader import File
from build_tools._audit.process import Process
from build_tools._audit.torch_symbols import SHIM, Minor, shim, torch_may_export
from build_tools._binaries.demangle import demangle
from build_tools._binaries.linkage import TORCH_CPP
from build_tools._util import counted

_MINORS = [(major, minor) for major in (1, 2, 3) for minor in range(60)]
_IMPORTS = "{library} imports {names}"


def oldest_torch(process: Process) -> str | None:
    """None if the oldest torch in our table has every C shim function that is imported."""
    names = (name for file in process.files for name in _imports(file, process))
    newest = max((shim().added.get(name, shim().oldest) for name in names), default=shim().oldest)
    return _text(newest) if newest > shim().oldest else None


def check_torch(process: Process) -> Iterator[Found]:
    ranges = [
        (wanted, [m for m in _MINORS if wanted is None or allows_minor(wanted, _text(m))])
        for wanted in process.claims.torch_ranges()
    ]
    for file in process.files:
        names = _imports(file, process)
        cpp = [n for n in names if TORCH_CPP.match(n) and torch_may_export(n)]
        functions = list(filter(SHIM.match, names))
        if unknown := [name for name in functions if name not in shim().added]:
            releases = f"{_text(shim().oldest)} to {_text(shim().newest)}"
            message = f"{_IMPORTS}, which the CUDA builds of torch {releases} do not have"
            if "torch" not in process.dependencies.seen:
                yield not_checked("torch-version", message), file.shown_as, unknown
        for wanted, minors in ranges:
            allows_several = process.contents.is_wheel and len(minors) > 1
            if cpp:
                count, example = counted(len(cpp), "C++ torch symbol"), min(cpp, key=len)
                imports = f"{file.shown_as} imports {count}, such as {demangle(example)}"
                if allows_several:
                    message = (
                        f"{imports}. Those work with one torch version only, but {_claim(wanted)}"
                    )
                    yield _unless_guarded(Finding("torch-abi", message), file, wanted, process)
                else:
                    yield warning("torch-abi", f"{imports}, so it needs one torch version")
                    if "torch" not in process.dependencies.seen and not process.contents.record:
                        message = "whether torch has the C++ symbols that {library} imports"
                        yield not_checked("torch-abi", message), file.shown_as, ()
            if process.contents.is_wheel and minors:
                for finding, own in _check_shim(functions, wanted, minors, process):
                    yield _unless_guarded(finding, file, wanted, process), file.shown_as, own


def _imports(file: File, process: Process) -> list[str]:
    """The symbols that may come from torch: not weak, and not defined in the wheel."""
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
    allows_prereleases = wanted and wanted.contains(f"{_text(oldest)}.0a0", prereleases=True)
    if needed > max(oldest, table.oldest):
        yield Finding("torch-version", f"{since}, but {_claim(wanted)}"), newest
    elif oldest < table.oldest:
        message = f"{_IMPORTS}, which torch before {_text(table.oldest)} may lack"
        yield not_checked("torch-version", f"{message}; {_claim(wanted)}"), known
    elif needed == oldest and allows_prereleases and not process.contents.record:
        # Our own wheels allow them on purpose, and their loader explains a missing function.
        message = f"{since}, which its pre-releases may lack; {_claim(wanted)}"
        yield not_checked("torch-version", message), newest
    for name in known:
        if name in table.removed and minors[-1] >= table.removed[name]:
            gone = f"removed in torch {_text(table.removed[name])}"
            yield Finding("torch-version", f"{_IMPORTS}, {gone}, but {_claim(wanted)}"), [name]


def _unless_guarded(
    finding: Finding, file: File, wanted: SpecifierSet | None, process: Process
) -> Finding:
    """A wheel that works without torch, or has a build for each, may choose at import time."""
    usage = process.usage
    may_choose = wanted is None or file.shown_as in usage.alternatives
    if finding.severity == "error" and may_choose and usage.reads_torch_version:
        why = "the script that loads its libraries reads torch's version"
        return not_checked(finding.check, f"{finding.message}; {why}")
    return finding


def _claim(wanted: SpecifierSet | None) -> str:
    return f"the wheel allows {f'torch{wanted}' if wanted else 'any torch'}"


def _text(minor: Minor) -> str:
    return "{}.{}".format(*minor)
