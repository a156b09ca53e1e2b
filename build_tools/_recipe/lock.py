"""`kernel.lock`: what a recipe resolved to. It has names and hashes, but no URLs."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit

from build_tools._recipe import values
from build_tools._recipe.model import Recipe, key
from build_tools._recipe.reader import BadKeyError, parse_document, read_table, read_text
from build_tools._util import InputError
from build_tools._util.files import write_whole
from build_tools._util.text import read_user_text

FORMAT = 1
DEFAULT_VARIANT = "default"
GENERATE_PREFIX = "generate-"  # of the toolchain that has the packages for `[[generate]]`
_HEADER = "# Written by `kernel-wheels build`. Commit and review it; do not edit it.\n"

_digest = values.shaped(r"[0-9a-fA-F]{64}", "a SHA-256")
_package_file = values.shaped(
    r"[a-z0-9-]+/\w[\w.+-]*-[\w.+!]+-[\w.+]+\.(conda|tar\.bz2)|pypi/\w+-[\w.+-]+\.whl",
    "a conda package's file name",
)


@dataclass(frozen=True, kw_only=True)
class LockedToolchain:
    specs: tuple[str, ...] = key("The specs that were given to the solver.")
    packages: Mapping[str, str] = key("SHA-256 by `subdir/file name`.", check=_package_file)


@dataclass(frozen=True, kw_only=True)
class Lock:
    format: int = key("Version of this format.", FORMAT)
    units: tuple[str, ...] = key("Every file that the recipe's globs matched.", ())
    source: Mapping[str, str] = key("The pin.", {})
    nested: Mapping[str, str] = key("Commit of each nested submodule, by path.", {})
    patches: Mapping[str, str] = key("SHA-256 of each patch, by name.", {})
    operators: Mapping[str, tuple[str, ...]] = key(
        "Schemas by default, and for each choice of features or archs that changes them.", {}
    )
    toolchains: Mapping[str, LockedToolchain] = key("Packages, by toolchain and platform.", {})
    sources: Mapping[str, Mapping[str, str]] = key("Each further pin, by name.", {})

    def with_operators(self, variant: str, schemas: tuple[str, ...]) -> "Lock":
        """A variant keeps an entry of its own only while it differs from the default.

        The first build becomes the default, since most variants have the same operators.
        """
        merged = {DEFAULT_VARIANT: schemas, **self.operators, variant: schemas}
        default = merged.get(DEFAULT_VARIANT)
        kept = {v: s for v, s in merged.items() if v == DEFAULT_VARIANT or s != default}
        return dataclasses.replace(self, operators=kept)


def load_lock(recipe: Recipe) -> Lock | None:
    """The recipe's lock, or None if it has none yet."""
    path = recipe.lock_path
    if not path.exists():
        return None
    advice = "Restore the lock from version control, or delete it and build again."
    try:
        lock = read_table(Lock, parse_document(path, read_user_text(path, limit_mib=16), FORMAT))
        for name, toolchain in lock.toolchains.items():
            for file, digest in toolchain.packages.items():
                read_text(digest, f"toolchains.{name}.packages.{file}", _digest)
    except BadKeyError as error:
        raise InputError(f"{path}: {error}\n{advice}") from error
    except InputError as error:
        raise InputError(f"{error}\n{advice}") from error
    return lock


def write_lock(recipe: Recipe, lock: Lock) -> None:
    write_whole(recipe.lock_path, lock_content(lock))


def lock_content(lock: Lock) -> bytes:
    entries = {name: _to_toml(value) for name, value in dataclasses.asdict(lock).items() if value}
    return (_HEADER + tomlkit.dumps(entries)).encode()


def _to_toml(value: Any) -> Any:
    if isinstance(value, tuple):
        array = tomlkit.array()
        array.extend(value)
        return array.multiline(True)
    if isinstance(value, Mapping):
        return {name: _to_toml(value[name]) for name in sorted(value)}
    return value


def drift(old: Lock, new: Lock) -> list[str]:
    """One line for each difference."""
    return list(_differences("", dataclasses.asdict(old), dataclasses.asdict(new)))


def _differences(where: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in {**old, **new}:
            if name not in old or name not in new:
                yield f"{where}: {'added' if name in new else 'removed'} {name}"
            else:
                yield from _differences(f"{where}.{name}".lstrip("."), old[name], new[name])
    elif isinstance(old, tuple):
        yield from (f"{where}: removed {item}" for item in sorted(set(old) - set(new)))
        yield from (f"{where}: added {item}" for item in sorted(set(new) - set(old)))
    elif old != new:
        yield f"{where}: {old} became {new}"
