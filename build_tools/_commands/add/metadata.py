"""The recipe's `[wheel]` table, from what the fork says of itself."""

import contextlib
import email
import posixpath
from collections.abc import Iterable, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from build_tools._commands.add.survey import Survey
from build_tools._recipe import values
from build_tools._recipe.model import WheelSettings
from build_tools._sources.tree import Tree

_UNKNOWN_VERSION = "0.0.0"


def wheel_settings(name: str, survey: Survey, tree: Tree, notes: list[str]) -> WheelSettings:
    stated = survey.metadata
    archived = email.message_from_bytes(
        tree.read("PKG-INFO") if "PKG-INFO" in tree.file_set else b""
    )
    version = _first(_public, [stated.get("version"), archived["Version"], tree.pin.get("version")])
    if version is None:
        notes.append(f"the fork states no version, so the wheel's is {_UNKNOWN_VERSION}")
    packages = dict(survey.packages) or _packages_around(survey, tree)
    packages = {n: path for n, path in packages.items() if path in tree.folders | tree.file_set}
    renamed = {n: p for n, p in packages.items() if posixpath.basename(p) not in (n, f"{n}.py")}
    torch, dependencies = _requirements(survey.requires, notes)
    return WheelSettings(
        name=_first(values.project_name, [stated.get("name"), archived["Name"]]) or name,
        version=version or _UNKNOWN_VERSION,
        torch=torch,
        description=values.one_line(stated.get("description", "").replace("\0", "")),
        license=_first(
            values.license_expression, [stated.get("license_expression"), stated.get("license")]
        ),
        packages=tuple(path for n, path in packages.items() if n not in renamed),
        package_dirs=renamed,
        dependencies=dependencies,
    )


def _first(check: values.Check, candidates: Iterable[str | None]) -> str | None:
    for candidate in filter(None, candidates):
        with contextlib.suppress(ValueError):
            return check(candidate)
    return None


def _public(text: str) -> str:
    """Scripts put the commit, the date or the machine's CUDA after the `+`."""
    if (version := Version(text).public) == _UNKNOWN_VERSION:  # setuptools' word for none
        raise InvalidVersion(text)
    return version


def _packages_around(survey: Survey, tree: Tree) -> dict[str, str]:
    """For a fork that lists none: the packages that its modules lie in, or that bear its name."""
    names = [extension.module.partition(".")[0] for extension in survey.extensions]
    names.append(survey.metadata.get("name", "").replace("-", "_"))
    places = (
        (name, posixpath.join(folder, name)) for folder in ("python", "src", "") for name in names
    )
    return {name: path for name, path in places if f"{path}/__init__.py" in tree.file_set}


def _requirements(texts: Sequence[str], notes: list[str]) -> tuple[str, tuple[str, ...]]:
    """The oldest torch, and the others."""
    oldest, others = Version(values.OLDEST_TORCH), []
    for text in filter(None, (text.partition("#")[0].strip() for text in texts)):
        try:
            requirement = Requirement(text)
            if canonicalize_name(requirement.name) != "torch":
                others.append(values.requirement(text))
                continue
            floors = (s for s in requirement.specifier if s.operator in (">=", "==", "~="))
            oldest = max([oldest, *(Version(s.version.removesuffix(".*")) for s in floors)])
        except (InvalidRequirement, ValueError) as error:
            notes.append(f"a requirement is left out: {str(error).splitlines()[0]}")
    return f"{oldest.major}.{oldest.minor}", tuple(dict.fromkeys(others))
