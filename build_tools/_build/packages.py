"""The packages of a locked toolchain: which are wanted, and what each is for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._recipe.model import Recipe
from build_tools._toolchains import gcc, libtorch, torch_headers, wheels
from build_tools._toolchains.platforms import CONDA_SUBDIRS, Platforms, conda_subdir
from build_tools._util import Cache


@dataclass(frozen=True, kw_only=True)
class Wanted:
    platforms: Platforms
    tools: tuple[str, ...]  # conda specs for the machine that builds
    libraries: tuple[str, ...]  # conda specs for a cross build's target
    static_runtime: tuple[str, str] | None  # for that too, as `Toolchains` gives it
    torch_headers: str | None  # a conda spec, for the stable ABI
    torch_release: str | None  # for the libtorch ABI
    fixed_wheels: tuple[str, ...]  # each has its hash, so it needs no solving

    @classmethod
    def of(cls, recipe: Recipe, toolkit: str | None, platforms: Platforms) -> "Wanted":
        toolchains, settings = backend_of(recipe).toolchains, recipe.toolchain
        major = toolchains.gcc_major(settings, toolkit, gcc.default_major(platforms))
        own = (
            *gcc.conda_specs(major, platforms.target),
            *toolchains.conda_specs(settings, toolkit),
        )
        is_stable, extra = recipe.library.abi != "libtorch", settings.packages
        if not is_stable:
            extra = tuple(dict.fromkeys((*extra, *(libtorch.CUDA_PACKAGES if toolkit else ()))))
        libraries = tuple(
            spec
            for spec in extra
            if platforms.is_cross and not re.fullmatch(toolchains.toolkit_packages, _name(spec))
        )
        hipify = backend_of(recipe).translator.wheel if recipe.uses_hipify else None
        fixed = {"headers": toolchains.headers_for(recipe), "hipify": hipify} if is_stable else {}
        return cls(
            platforms=platforms,
            tools=(*own, *(spec for spec in extra if spec not in libraries)),
            libraries=libraries,
            static_runtime=toolchains.static_runtime(toolkit) if platforms.is_cross else None,
            torch_headers=torch_headers.spec(recipe.wheel.torch) if is_stable else None,
            torch_release=None if is_stable else recipe.torch_release,
            fixed_wheels=tuple(
                "{} of {pypi} {version} {sha256}".format(part, **wheel)
                for part, wheel in fixed.items()
                if wheel
            ),
        )

    @property
    def specs(self) -> tuple[str, ...]:
        """As the lock has them."""
        target = self.platforms.target
        others = (
            self.static_runtime and f"wheel of {self.static_runtime[0]} for {target}",
            self.torch_headers,
            self.torch_release and f"wheel of torch {self.torch_release}",
        )
        libraries = (f"{spec} for {target}" for spec in self.libraries)
        return (*self.tools, *libraries, *filter(None, others), *self.fixed_wheels)

    def solve(self, scratch: Path, cache: Cache) -> dict[str, str]:
        from build_tools._toolchains import conda

        target, subdir = self.platforms.target, conda_subdir(self.platforms.build)
        packages = conda.solve(self.tools, self.torch_headers, scratch, subdir)
        versions = dict(map(_release, packages))
        if self.libraries:
            pins = [spec for spec in self.tools if _name(spec).endswith("-version")]  # a toolkit's
            found = conda.solve([*self.libraries, *pins], None, scratch, conda_subdir(target))
            # Packages without a platform join the tools, which may have them already.
            packages |= {
                file: sha256
                for file, sha256 in found.items()
                if not (file.startswith("noarch/") and _release(file)[0] in versions)
            }
        if self.static_runtime:
            project, package = self.static_runtime
            packages |= wheels.pin(project, versions[package], target, cache)
        if self.torch_release:
            packages |= wheels.pin("torch", self.torch_release, target, cache)
        return packages


@dataclass(frozen=True)
class Parts:
    """Each has the SHA-256 of its files."""

    torch: dict[str, str]
    tools: dict[str, str]
    target_packages: dict[str, str]  # only a cross build has these two
    target_wheels: dict[str, str]

    @classmethod
    def of(cls, packages: Mapping[str, str], platforms: Platforms) -> "Parts":
        parts = cls({}, {}, {}, {})
        for file, sha256 in packages.items():
            if re.search(r"/(lib)?torch-\d", file):
                parts.torch[file] = sha256
            elif file.startswith(wheels.FILE_PREFIX):
                parts.target_wheels[file] = sha256
            elif platforms.is_cross and file.startswith(f"{conda_subdir(platforms.target)}/"):
                parts.target_packages[file] = sha256
            else:
                parts.tools[file] = sha256
        return parts


def platforms_of(packages: Mapping[str, str]) -> Platforms:
    """Those of the gcc among them. Without one, this machine's."""
    for target, target_subdir in CONDA_SUBDIRS.items():
        for build, subdir in CONDA_SUBDIRS.items():
            if any(file.startswith(f"{subdir}/gxx_impl_{target_subdir}-") for file in packages):
                return Platforms(target, build)
    return Platforms()


def _release(file: str) -> tuple[str, str]:
    name, version, _ = file.partition("/")[2].rsplit("-", 2)
    return name, version


def _name(spec: str) -> str:
    return re.split(r"[^\w.-]", spec)[0]
