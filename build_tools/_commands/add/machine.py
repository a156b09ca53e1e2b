"""The machine that a fork's build scripts are told they run on."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from build_tools._backends import backend_named
from build_tools._build import provision
from build_tools._build.generate import programs
from build_tools._commands.add.context import AddContext
from build_tools._commands.add.flags import NO_HALF_MACROS
from build_tools._commands.add.generators import package_with
from build_tools._commands.add.scratch import Scratch
from build_tools._util import ToolchainError, log

_MOST_ATTEMPTS = 12


@dataclass
class Supplies:
    """A missing module is supplied only if its import is fatal: scripts probe for optional ones."""

    scratch: Scratch
    context: AddContext
    stubs: list[str] = field(default_factory=list)
    # A generator's output would be wrong with a stub, so its packages are real.
    _packages: list[str] = field(default_factory=list)
    _python: Path | None = None
    _hipify: Path | None = None

    def machine(self, toolkit: Path | None) -> dict[str, object]:
        """For children/site."""
        context = self.context
        return {
            "torch": context.torch,
            "home": None if context.choices.backend == "cpu" or not toolkit else str(toolkit),
            "capability": (9, 0),
            **context.forks.torch_facts(context.archs, context.cuda),
            "archs": context.arch_names,
            "common_nvcc_flags": [*(f"-D{n}" for n in NO_HALF_MACROS), "--expt-relaxed-constexpr"],
            "missing": self.stubs,
            "python": self._python and str(self._python),
            "hipify": self._hipify and str(self._hipify),
        }

    def add_hipify(self) -> bool:
        """After a run: supplies torch's hipify, if a script imported it and got a stub."""
        if self._hipify or not self.scratch.events("imports_hipify"):
            return False
        self._hipify = backend_named(self.context.device_backend).translator.program(
            self.context.cache
        )
        self.context.notes.append(
            "setup.py imports torch's hipify itself. Any files that it writes are in the patch."
        )
        return True

    def retry(self, missing: str | None = None) -> bool:
        """After a failed run: supplies one more module, if one was missing."""
        scratch = self.scratch
        if len(self.stubs) + len(self._packages) >= _MOST_ATTEMPTS:
            return False
        in_scripts = scratch.events("missing_in_script")
        if self._python:  # it cannot report
            in_scripts += re.findall(r"No module named '(\w+)", scratch.output)
        others = filter(None, (missing, *scratch.events("missing")))
        if name := next((name for name in others if name not in self.stubs), None):
            log.debug("running the build again with a stub for %s, whose import failed", name)
            self.stubs.append(name)
            return True
        return any(map(self._install, in_scripts))

    def _install(self, module: str) -> bool:
        package, cache = package_with(module, self.scratch.tree), self.context.cache
        if not package or package in self._packages:
            return False
        try:
            pinned = programs.solved(programs.specs_for([*self._packages, package]), cache)
            self._python = provision.installed(pinned.packages, cache) / "bin/python"
        except ToolchainError as error:
            cache.reporter.warn(f"a script of the fork imports {module}, but {error}")
            return False
        self._packages.append(package)
        return True
