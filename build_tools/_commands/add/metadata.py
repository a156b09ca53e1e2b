"""Fills the recipe's `[wheel]` table from the fork's metadata."""

import contextlib
import email
import posixpath
from collections.abc import Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from build_tools._commands.add.fork_build import ForkBuild
from build_tools._recipe import values
from build_tools._recipe.model import WheelSettings
from build_tools._sources.tree import Tree

_UNKNOWN_VERSION = "0.0.0"


def wheel_settings(name: str, build: ForkBuild, tree: Tree, notes: list[str]) -> WheelSettings:
    stated = build.metadata
    pkg_info_text = tree.read("PKG-INFO") if "PKG-INFO" in tree.file_set else b""
    pkg_info = email.message_from_bytes(pkg_info_text)
    version = _first_valid(
        _public_version, stated.get("version"), pkg_info["Version"], tree.pin.get("version")
    )
    if version is None:
        notes.append(f"the fork states no version, so the wheel gets {_UNKNOWN_VERSION}")
    packages = dict(build.packages) or _guess_packages(build, tree)
    packages = {n: path for n, path in packages.items() if path in tree.folders | tree.file_set}
    renamed = {n: p for n, p in packages.items() if posixpath.basename(p) not in (n, f"{n}.py")}
    torch, dependencies = _requirements(build.requires, notes)
    return WheelSettings(
        name=_first_valid(values.project_name, stated.get("name"), pkg_info["Name"]) or name,
        version=version or _UNKNOWN_VERSION,
        torch=torch,
        description=values.one_line(stated.get("description", "").replace("\0", "")),
        license=_first_valid(
            values.license_expression, stated.get("license_expression"), stated.get("license")
        ),
        packages=tuple(path for n, path in packages.items() if n not in renamed),
        package_dirs=renamed,
        dependencies=dependencies,
    )


def _first_valid(check: values.Check, *candidates: str | None) -> str | None:
    for candidate in filter(None, candidates):
        with contextlib.suppress(ValueError):
            return check(candidate)
    return None


def _public_version(text: str) -> str:
    """Drops the part after `+`, where scripts put the commit, the date or the CUDA version."""
    if (version := Version(text).public) == _UNKNOWN_VERSION:  # setuptools' default
        raise InvalidVersion(text)
    return version


def _guess_packages(build: ForkBuild, tree: Tree) -> dict[str, str]:
    """For a fork that lists no packages: those that contain its modules or have its name."""
    names = [extension.module.partition(".")[0] for extension in build.extensions]
    names.append(build.metadata.get("name", "").replace("-", "_"))
    places = (
        (name, posixpath.join(folder, name)) for folder in ("python", "src", "") for name in names
    )
    return {name: path for name, path in places if f"{path}/__init__.py" in tree.file_set}


def _requirements(texts: Sequence[str], notes: list[str]) -> tuple[str, tuple[str, ...]]:
    """Returns the oldest supported torch version, and the other requirements."""
    oldest, others = Version(values.OLDEST_TORCH), []
    for text in filter(None, (text.partition("#")[0].strip() for text in texts)):
        try:
            requirement = Requirement(text)
            if canonicalize_name(requirement.name) != "torch":
                others.append(values.requirement(text))
                continue
            lower_bounds = (s for s in requirement.specifier if s.operator in (">=", "==", "~="))
            oldest = max([oldest, *(Version(s.version.removesuffix(".*")) for s in lower_bounds)])
        except (InvalidRequirement, ValueError) as error:
            notes.append(f"a requirement is left out: {str(error).splitlines()[0]}")
    return f"{oldest.major}.{oldest.minor}", tuple(dict.fromkeys(others))
