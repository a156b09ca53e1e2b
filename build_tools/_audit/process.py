"""Simulates a process in which the wheel is installed, to see what each of its files loads."""

import functools
from collections.abc import Iterable

from build_tools._audit.claims import Claims
from build_tools._audit.dependencies import Dependencies, Distribution, is_on_library_path
from build_tools._audit.loader import SCHEMES, SITE, File, Scope, installed_path, load, parents
from build_tools._audit.rules import DYNAMIC_LOADER, is_torch_library, rules, stack_of
from build_tools._audit.usage import Usage, module_name
from build_tools._binaries.linkage import Linkage
from build_tools._binaries.manylinux import all_policies, policy_of
from build_tools._util import log
from build_tools._wheel.binary import Binary
from build_tools._wheel.contents import Contents


class Process:
    def __init__(self, contents: Contents, claims: Claims, given: Iterable[Distribution]) -> None:
        self.contents, self.claims, self.usage = contents, claims, Usage(contents)
        self._binaries = {binary.path: binary for binary in contents.binaries if binary.host}
        self._members = {installed_path(path): path for path in contents.members}
        self.folders = {folder for path in self._members for folder in parents(path)}
        self._own = {
            installed_path(b.path): File(installed_path(b.path), b.path, b.host, b.linkage, True)
            for b in self._binaries.values()
        }
        self.files = [
            file
            for file in self._own.values()
            if file.linkage.segments and (file.host in claims.machines or not claims.machines)
        ]
        self.exports = {name for file in self.files for name in file.linkage.exports}
        self._by_soname = {file.linkage.soname: file for file in reversed(self.files)}
        needed = {name for file in self.files for name in file.linkage.needed}
        self.requires_torch = None not in claims.torch_ranges()
        self.uses_torch = claims.name != "torch" and (
            self.requires_torch or not contents.is_wheel or any(map(is_torch_library, needed))
        )
        self.dependencies = Dependencies(given, claims, self.uses_torch)
        policies = filter(None, map(policy_of, claims.platforms))
        self.policy = min(policies, key=lambda policy: policy.glibc, default=None)

    def binary(self, file: File) -> Binary:
        return self._binaries[file.shown_as]

    def is_system(self, name: str) -> bool:
        libraries = (self.policy or all_policies()[-1]).libraries
        is_promised = name in libraries or name in rules()["needed_by_system_libraries"]
        return is_promised or DYNAMIC_LOADER.fullmatch(name) is not None

    def is_from_torch(self, name: str) -> bool:
        return self.uses_torch and (is_torch_library(name) or name in rules()["loaded_by_torch"])

    def why_optional(self, scope: Scope) -> str | None:
        return self.usage.why_optional(self.binary(scope.root))

    @functools.cached_property
    def scopes(self) -> list[Scope]:
        """One for each entry point: a module, a program, or a library that no other one needs."""
        every = {file: self._load(file) for file in self.files}
        # If libraries need each other, any of them can be loaded first.
        users: dict[File, list[File]] = {file: [] for file in self.files}
        for root, scope in every.items():
            for file in scope.loaded[1:]:
                users.setdefault(file, []).append(root)
        return [
            scope
            for root, scope in every.items()
            if module_name(self.binary(root)) or all(user in scope.loaded for user in users[root])
        ]

    def _load(self, root: File) -> Scope:
        def is_preloaded(name: str) -> bool:
            is_there = name in rules()["loaded_by_python"] or self.is_from_torch(name)
            return is_there and not root.linkage.is_program

        scope = load(root, self, is_preloaded)
        for name, file in scope.by_name.items():
            found = file.shown_as if file else "left to the system, because no given wheel has it"
            log.debug("%s: %s is %s", root.shown_as, name, found)
        return scope

    def at(self, path: str) -> File | None:
        if path in self._members and path not in self._own:
            return File(path, self._members[path], None, Linkage(), is_own=True)
        return self._own.get(path) or self.dependencies.at(path)

    def has_folder(self, path: str) -> bool:
        always = (*SCHEMES.values(), *parents(SITE))
        return path in self.folders or path in self.dependencies.folders or path in always

    def loaded_elsewhere(self, name: str) -> File | None:
        """A library that was opened by its path is found by later ones only by its soname."""
        if self.is_system(name):
            return None
        if name in self._by_soname and not (self.is_from_torch(name) or stack_of(name)):
            return self._by_soname[name]
        file = self.dependencies.named(name)
        return file if file and (file.linkage.soname == name or is_on_library_path(file)) else None
