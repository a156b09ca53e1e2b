"""Checks that each symbol and each symbol version is found.

Python and ctypes open a library with RTLD_NOW, so one missing function stops the import.
"""

import re
from collections.abc import Iterator

from build_tools._audit.findings import Finding, Found, not_checked
from build_tools._audit.loader import File, Scope
from build_tools._audit.process import Process
from build_tools._audit.rules import is_torch_library, rules, stack_of, stacks
from build_tools._audit.system import is_absent_from_system, system_library
from build_tools._audit.torch_symbols import SHIM, first_word, torch_may_export
from build_tools._binaries.linkage import CPYTHON, TORCH_CPP, Reference
from build_tools._util import listing

_IMPORTS = "{library} imports {names}"
_UNDEFINED = Finding("symbol", f"{_IMPORTS}, which nothing defines, so it cannot load")


def check_symbols(process: Process) -> Iterator[Found]:
    for scope in process.scopes:
        lookup = _Lookup(scope, process)
        for file in (file for file in scope.loaded if file.is_own):
            for finding, version in _missing_versions(file, scope):
                yield finding, file.shown_as, [version]
            for reference in file.linkage.references:
                if problem := lookup.check(reference, file):
                    yield problem, file.shown_as, [str(reference)]


def _missing_versions(file: File, scope: Scope) -> Iterator[tuple[Finding, str]]:
    for name, versions in file.linkage.needed_versions.items():
        provider = scope.by_name.get(name)
        # Of a library with no versions at all, the loader only warns.
        if provider and provider.linkage.defined_versions:
            message = f"{{library}} needs the version {{names}}, which {provider.shown_as} lacks"
            for version in versions:
                if version not in provider.linkage.defined_versions:
                    yield Finding("symbol", message), version


class _Lookup:
    def __init__(self, scope: Scope, process: Process) -> None:
        self._scope, self._process = scope, process
        self._in_python = not scope.root.linkage.is_program
        self._has_torch = process.uses_torch and self._in_python
        unseen = scope.unseen
        self._links_torch = any(map(is_torch_library, unseen))
        self._stacks = {stack for stack in map(stack_of, unseen) if stack and stack.symbols}
        system = [*filter(process.is_system, unseen), *rules()["loaded_by_python"]]
        if self._links_torch or "libstdc++.so.6" in system:
            system += ["libstdc++.so.6", "libgcc_s.so.1", "librt.so.1"]  # what those need
        self._system = list(dict.fromkeys(system))
        self._unknown = [
            name
            for name in unseen
            if not process.is_system(name)
            and stack_of(name) not in self._stacks
            and not re.fullmatch(r"lib(c10|torch|shm)(_(cpu|cuda|python))?\.so", name)
        ]

    def check(self, reference: Reference, file: File) -> Finding | None:
        """None if it is found, or if another check covers it."""
        scope, name = self._scope, reference.name
        if reference.library and not scope.by_name.get(reference.library):
            # `platform` checks the system's versions, and `needed` other libraries.
            is_absent = is_absent_from_system(reference, file.host) and not scope.defines(reference)
            return _UNDEFINED if is_absent else None
        if scope.defines(reference) or (self._in_python and CPYTHON.match(name)):
            return None
        if reference.library:
            return self._check_missing(reference, file)
        if self._links_torch and (SHIM.match(name) or _is_torch_cpp(name)):
            return None  # `torch_abi` checks these
        if any(re.match(stack.symbols, first_word(name)) for stack in self._stacks):
            return None  # `needed` says that those libraries were not checked
        libraries = filter(None, map(system_library, self._system))
        versions = [d.version or "" for s in libraries for d in s.exports.get(name, ())]
        policy = self._process.policy
        if any(not policy or policy.allows(file.host or "", version) for version in versions):
            return None
        return self._check_missing(reference, file, is_too_new=bool(versions))

    def _check_missing(self, reference: Reference, file: File, is_too_new: bool = False) -> Finding:
        if why := self._why_unsure(reference):
            return not_checked("symbol", f"{_IMPORTS}; {why}")
        if is_too_new:
            return Finding("symbol", f"{_IMPORTS}, which is too new for its platform tag")
        owner = self._owner(reference)
        if owner is None:
            return _UNDEFINED
        problem = f"{_IMPORTS} from {owner}, but is not linked to it"
        root, usage = self._process.binary(self._scope.root), self._process.usage
        if any(file in s.loaded and s.defines(reference) for s in self._process.scopes):
            return not_checked(
                "symbol", f"{problem}; it loads only together with a library that is"
            )
        if not usage.is_opened(root) or usage.why_optional(root):
            return not_checked("symbol", f"{problem}; it loads only if that has RTLD_GLOBAL")
        return Finding("symbol", f"{problem}, so it cannot load")

    def _why_unsure(self, reference: Reference) -> str | None:
        """What may define it, although none of the libraries that were read does."""
        process, name = self._process, reference.name
        if self._links_torch and not reference.library and torch_may_export(name):
            return "torch may define that"
        # A vendor's library may contain parts of a newer C++ library, as torch's do.
        if self._unknown or (self._stacks and first_word(name) == "std"):
            return "a needed library that was not read may define that"
        if lacking := [library for library in self._system if system_library(library) is None]:
            return f"this machine lacks {listing(lacking, 3)}, which may define that"
        if reference.library or not self._in_python:
            return None
        for stack in stacks():
            if self._has_torch and stack.comes_with_torch and re.match(stack.symbols, name):
                return f"torch may have loaded that with {stack.name}"
        if unseen := process.dependencies.unseen:
            return f"a dependency may load that ({listing(unseen, 3)}); use --with to check"
        if process.usage.loads_globally:
            return "a script of the wheel loads libraries with RTLD_GLOBAL"
        for file in process.dependencies.all():
            if file.linkage.defines(reference):
                return f"it is not linked to {file.shown_as}, so a dependency must load that first"
        for stack in stacks():
            if stack.plugins and re.search(stack.plugins, self._scope.root.path):
                return f"{stack.name}, which loads that library, may define that"
        return None

    def _owner(self, reference: Reference) -> str | None:
        """A library in the process that defines it, but that the loader does not search."""
        if self._has_torch and not reference.library and torch_may_export(reference.name):
            is_own = SHIM.match(reference.name) or _is_torch_cpp(reference.name)
            if is_own and "torch" not in self._process.dependencies.seen:
                return "torch"
        defining = (file for file in self._process.files if file.linkage.defines(reference))
        return next((file.shown_as for file in defining), None)


def _is_torch_cpp(name: str) -> bool:
    """In one of torch's namespaces, unlike a fork's own function that takes a tensor."""
    return TORCH_CPP.match(name) is not None and torch_may_export(name)
