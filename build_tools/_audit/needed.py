"""Checks that each needed library is found."""

import re
from collections.abc import Iterator

from build_tools._audit.dependencies import extra_that_may_provide, is_on_library_path
from build_tools._audit.findings import Finding, Found, not_checked
from build_tools._audit.loader import Need, Scope
from build_tools._audit.process import Process
from build_tools._audit.rules import is_torch_library, stack_of
from build_tools._util import listing

_NEEDS = "{library} needs {names}"
_ABSENT = f"{_NEEDS}, which is neither in the wheel nor on every machine"
_RENAMED = re.compile(r"[-.][0-9a-f]{8}\.so")  # auditwheel's name for a copy, private to one wheel


def check_needed(process: Process) -> Iterator[Found]:
    for scope in process.scopes:
        for need in scope.invalid:
            assert need.found
            kind = "a program" if need.found.host else "not a shared library"
            message = f"{_NEEDS}, but finds {need.found.shown_as}, which is {kind}"
            yield Finding("needed", message), need.needed_by.shown_as, [need.name]
        for need in scope.outside:
            if need.needed_by.is_own and (finding := _check_need(need, scope, process)):
                yield finding, need.needed_by.shown_as, [need.name]


def _check_need(need: Need, scope: Scope, process: Process) -> Finding | None:
    name, stack = need.name, stack_of(need.name)
    has_torch = process.uses_torch and not scope.root.linkage.is_program
    if process.is_system(name) or (need.found and is_on_library_path(need.found)):
        return None
    if need.found and need.found.is_own:
        return _check_unreachable(need, need.found.shown_as, scope, process)
    if need.found:
        if has_torch and (process.is_from_torch(name) or (stack and stack.comes_with_torch)):
            return None
        why = "which is not on its search path, so a dependency must load it first"
        return not_checked("needed", f"{_NEEDS}, {why}")
    if has_torch and process.is_from_torch(name):
        return _check_from_torch(name, process)
    if stack and stack.name != "OpenMP":
        stem = name.partition(".so")[0]
        others = [n for n in process.dependencies.paths if re.fullmatch(rf"{stem}\.so\.\d+", n)]
        if others and name[-1].isdigit() and not process.why_optional(scope):
            return Finding("needed", f"{_NEEDS}, but its dependencies provide {listing(others)}")
        return not_checked("needed", f"{_NEEDS} from {stack.name}")
    if inside := [path for path in process.contents.members if path.split("/")[-1] == name]:
        return _check_unreachable(need, inside[0], scope, process)
    if reason := _why_unsure(need, scope, process):
        return not_checked("needed", f"{_ABSENT}; {reason}")
    return Finding("needed", f"{_ABSENT}. Bundle it, or require a package that has it")


def _check_from_torch(name: str, process: Process) -> Finding | None:
    if not is_torch_library(name):
        return None
    if "torch" in process.dependencies.seen:
        return not_checked("needed", f"{_NEEDS} from another build of torch than --with gives")
    if process.requires_torch or not process.contents.is_wheel:
        return None
    return not_checked("needed", f"{_NEEDS} from torch, which the wheel does not require")


def _check_unreachable(need: Need, path: str, scope: Scope, process: Process) -> Finding:
    """The wheel has the library at `path`, but the search does not lead to it."""
    problem = f"{_NEEDS}, but its search path does not lead to {path}"
    if not any(file.shown_as == path for file in process.files):
        problem = f"{_NEEDS}, but {path} is not a library for {need.needed_by.host}"
    # A program runs in its own process.
    others = [] if scope.root.linkage.is_program else process.scopes
    if any(other is not scope and other.finds(need.name) for other in others):
        return not_checked("needed", f"{problem}; it loads only after a library that finds it")
    if process.usage.extends_library_path or (need.found and process.usage.may_preload(path)):
        return not_checked("needed", f"{problem}; it loads only with the help of a script")
    if why := process.why_optional(scope):
        return not_checked("needed", f"{problem}; {why}")
    return Finding("needed", f"{problem}. Give it a RUNPATH that starts at $ORIGIN")


def _why_unsure(need: Need, scope: Scope, process: Process) -> str | None:
    """Why a library that was not found may still be there when the wheel is used."""
    if not process.contents.is_wheel:
        return "a library without a wheel does not list its dependencies"
    declared = process.contents.record["declared_libraries"] if process.contents.record else ()
    if need.name.partition(".so")[0] in (name.partition(".so")[0] for name in declared):
        return "the recipe links it on purpose"
    if _RENAMED.search(need.name) and all(map(process.folders.__contains__, need.searched)):
        return None
    if process.policy is None:
        return "its platform tag does not say which libraries a machine has"
    if unseen := process.dependencies.unseen:
        return f"a dependency may provide it ({listing(unseen, 3)}); use --with to check"
    if process.usage.mentions(need.name):
        return "a script of the wheel names it, and may load it or explain its absence"
    if extra := extra_that_may_provide(process.claims, need.name):
        return f"the optional dependency {extra} may provide it"
    return process.why_optional(scope)
