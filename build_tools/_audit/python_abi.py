"""Checks a library's imports and file name against the Pythons that its wheel allows."""

import ctypes
import functools
import json
import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from packaging.tags import Tag

from build_tools._audit.findings import Finding, Found, not_checked
from build_tools._audit.process import Process
from build_tools._audit.usage import module_name
from build_tools._binaries.linkage import CPYTHON
from build_tools._util import listing

EARLY_EXPORTS = Path(__file__).with_name("python_exports.json")
_SUFFIX = re.compile(r"\.cpython-3(\d{1,3})(t?)[a-z]*-")


def check_python(process: Process) -> Iterator[Found]:
    tags = sorted({Tag(tag.interpreter, tag.abi, "any") for tag in process.claims.tags}, key=str)
    allowed = [(tag, minors) for tag in tags if (minors := process.claims.pythons(tag))]
    modules: dict[str, list[str]] = {}
    for file in process.files:
        if module := module_name(process.binary(file)):
            modules.setdefault(module, []).append(file.shown_as)
    for paths in modules.values():
        for tag, minors in allowed:
            yield from _check_names(paths, tag, minors, process)
    for file in (file for file in process.files if not file.linkage.is_program):
        imports = [
            reference.name
            for reference in file.linkage.references
            if CPYTHON.match(reference.name) and reference.name not in process.exports
        ]
        suffix = _SUFFIX.search(file.shown_as) if module_name(process.binary(file)) else None
        for tag, minors in allowed if imports else ():
            # A module with a version in its name is imported by that Python alone.
            own = [minor for minor in minors if minor == int(suffix[1])] if suffix else minors
            for finding, names in _check_imports(imports, tag, own) if own else ():
                yield finding, file.shown_as, names


def _check_names(
    paths: Sequence[str], tag: Tag, minors: Sequence[int], process: Process
) -> Iterator[Finding]:
    """Each Python that the wheel allows must find one of this module's files."""
    suffixes = [_SUFFIX.search(posixpath.basename(path)) for path in paths]
    if not all(suffixes):
        return
    built = {(int(suffix[1]), suffix[2]) for suffix in suffixes if suffix}
    threading = "t" if tag.abi.endswith("t") else ""
    if all((minor, threading) in built for minor in minors):
        return
    names = listing([f"cp3{minor}{flag}" for minor, flag in sorted(built)])
    problem = f"{paths[0]} is imported only by {names}, but {_claim(tag)}"
    folder, name = posixpath.split(paths[0])
    if posixpath.join(folder, name.partition(".")[0] + ".py") in process.contents.members:
        yield not_checked("python-abi", f"{problem}; other Pythons import a .py file in its place")
    else:
        yield Finding("python-abi", problem)


def _check_imports(
    imports: list[str], tag: Tag, minors: Sequence[int]
) -> Iterator[tuple[Finding, list[str]]]:
    prefix = "{library} imports {names}"
    if tag.interpreter.startswith("py") and len(minors) > 1:
        yield Finding("python-abi", f"{prefix} from CPython, but {_claim(tag)}"), imports
        return
    oldest, python = minors[0], f"CPython 3.{minors[0]}"
    outside = [name for name in imports if not _exists_since(name, oldest)]
    if not outside:
        return
    if len(minors) > 1:
        message = f"{prefix}, outside the stable ABI of {python}, but {_claim(tag)}"
        for name in outside:
            is_known = name not in stable_since() or _is_known_absent(name, oldest)
            yield (Finding if is_known else not_checked)("python-abi", message), [name]
    elif tag.abi != "cp{}{}".format(*sys.version_info[:2]) + sys.abiflags:
        message = f"{prefix}, outside the stable ABI; run the audit with {python} to check them"
        yield not_checked("python-abi", message), outside
    elif lacking := [name for name in outside if not hasattr(ctypes.pythonapi, name)]:
        yield Finding("python-abi", f"{prefix}, which {python} lacks"), lacking


@functools.cache
def stable_since() -> dict[str, int]:
    """The minor version in which each symbol joined the stable ABI."""
    import abi3info

    items = (*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values())
    return {item.symbol.name: item.added.minor for item in items}


@functools.cache
def _early_exports() -> dict[str, Any]:
    return dict(json.loads(EARLY_EXPORTS.read_bytes()))


def _exists_since(name: str, minor: int) -> bool:
    """Whether that Python and every later one has it. Many joined the stable ABI years late."""
    since = _early_exports()["since"].get(name, stable_since().get(name))
    return since is not None and since <= minor


def _is_known_absent(name: str, minor: int) -> bool:
    """The table says nothing about Pythons outside the range that it was read from."""
    table = _early_exports()
    return bool(minor <= table["newest"] and table["since"].get(name) != table["oldest"])


def _claim(tag: Tag) -> str:
    return f"the wheel is tagged {tag.interpreter}-{tag.abi}"
