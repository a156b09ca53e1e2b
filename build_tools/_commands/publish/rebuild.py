"""Builds a wheel again from what it records, and compares the bytes."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

from build_tools._build import provision
from build_tools._build.generate import programs
from build_tools._build.packages import platforms_of
from build_tools._commands.build.build import build_planned
from build_tools._commands.build.locking import LockKeeper
from build_tools._commands.options import Options
from build_tools._commands.plan.plan import plan_from, request_for
from build_tools._patches.patchfile import read_series
from build_tools._recipe.lock import Lock, LockedToolchain, write_lock
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import MAIN, RecipeSource, source_named, sources_of
from build_tools._selftest.record import Record
from build_tools._sources.fetch import pristine_tree
from build_tools._sources.git_remote import absolute_url
from build_tools._toolchains.platforms import Platforms, this_platform
from build_tools._util import InputError, Reporter, ToolchainError, log
from build_tools._version import __version__
from build_tools._wheel.contents import Contents, read_contents
from build_tools._wheel.inputs import INPUTS_FILE, LOCAL_SOURCE, extract_inputs


@dataclass(frozen=True)
class Rebuild:
    sha256: str
    rebuilt_sha256: str
    differing: tuple[str, ...]  # files in the wheel; empty if only the compression differs
    hints: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return self.sha256 == self.rebuilt_sha256

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def rebuild(
    wheel: str | os.PathLike[str],
    options: Options | None = None,
    *,
    source: str | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    reporter: Reporter | None = None,
    sources: Mapping[str, str] | None = None,
) -> Rebuild:
    """`source` is where a local fork is now, and `sources` says that of further pins, by name.

    Only `offline` and `cache` of `options` apply.
    """
    wheel, reporter = Path(wheel), reporter or Reporter()
    original = read_contents(wheel, with_sha256=True, keep=INPUTS_FILE)
    record, inputs = original.record, original.info(INPUTS_FILE)
    if record is None or inputs is None:
        raise InputError(
            f"{wheel} does not carry its inputs, so it cannot be rebuilt. Only wheels that "
            "kernel-wheels built carry them, unless their recipe says `carry_inputs = false`."
        )
    if out is not None and Path(out, wheel.name).resolve() == wheel.resolve():
        raise InputError(f"--out would replace {wheel} itself")
    platforms = _recorded_platforms(original, record)
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-rebuild-") as scratch:
        recipe = extract_inputs(inputs, Path(scratch))
        options = _recorded_options(record, recipe, options or Options())
        options = replace(options, platform=cast(Any, platforms.target))
        _lock_toolchain(recipe, record, platforms)
        cache = options.open_cache(reporter)
        places = {**({} if source is None else {MAIN: source}), **(sources or {})}
        pristine = pristine_tree(_with_local_sources(recipe, places), cache)
        pins, recorded = {MAIN: pristine.pin, **pristine.pins}, record["sources"]
        for name in (n for n in pins if pins[n] != (recorded.get(n) if n else record["source"])):
            place = places.get(name, name)
            raise InputError(f"{place} is not the source that {wheel.name} was built from")
        request = request_for(recipe, options, environment={})
        series = read_series(recipe, reporter)
        planned = plan_from(recipe, request, pristine, series, cache, reuses=False)
        keeper = LockKeeper(planned.plan, frozen=False, cache=cache, saves=False)
        folder = Path(out or scratch).resolve()
        built = build_planned(planned, keeper, options, folder, jobs, reporter, keeps_objects=False)
        if built.sha256 == original.sha256:
            return Rebuild(original.sha256, built.sha256, (), ())
        changed = _files(original) ^ _files(read_contents(built.wheel))
    differing = sorted({path for path, *_ in changed})
    hints = list(_hints(record["built_by"], options, differing))
    steps = zip(record["generated"], planned.plan.sources.generation.steps, strict=False)
    hints += [
        f"`{shlex.join(now.run)}` wrote other files this time"
        for then, now in steps
        if then["digest"] != now.digest
    ]
    return Rebuild(original.sha256, built.sha256, tuple(differing), tuple(hints))


def _files(contents: Contents) -> set[tuple[str, str, bool]]:
    return {(path, file.hashes[0], file.executable) for path, file in contents.members.items()}


def _recorded_platforms(wheel: Contents, record: Record) -> Platforms:
    """A native compiler and a cross compiler give different bytes."""
    if packages := record["toolchain"]["packages"]:
        platforms = platforms_of(packages)
    else:
        host = next(filter(None, (binary.host for binary in wheel.binaries)), this_platform())
        platforms = Platforms(host, host)
    if platforms.build != this_platform():
        raise ToolchainError(
            f"{wheel.path.name} was built on an {platforms.build} machine, so only such a machine "
            "can run the same compilers. Rebuild it there."
        )
    return platforms


def _recorded_options(record: Record, recipe: Recipe, given: Options) -> Options:
    archs = record["variant"]["archs"]
    toolchain: Literal["provisioned", "auto", "system"] = "provisioned"
    if record["toolchain"]["origin"] == "system":
        toolchain = "auto" if record["toolchain"]["packages"] else "system"
    log.debug("using --toolchain %s, because the wheel was built that way", toolchain)
    return Options(
        arch=",".join(archs) if archs else None,
        cuda=record["cuda"],
        policy="family" if record["policy"] == "family" else "native",
        features=dict(record["features"]),
        toolchain=toolchain,
        label="never" if record["version"] == recipe.wheel.version else "always",
        reuse="none",  # a cached result would prove nothing
        offline=given.offline,
        cache=given.cache,
    )


def _lock_toolchain(recipe: Recipe, record: Record, platforms: Platforms) -> None:
    toolchains = {}
    if record["toolchain"]["origin"] == "provisioned":
        specs = provision.wanted_specs(recipe, record["cuda"], platforms)
        pinned = LockedToolchain(specs=specs, packages=dict(record["toolchain"]["packages"]))
        toolchains[provision.lock_name(recipe, record["cuda"], platforms)] = pinned
    if packages := record["generate_packages"]:
        specs = programs.wanted_specs(recipe)
        toolchains[programs.lock_name()] = LockedToolchain(specs=specs, packages=packages)
    write_lock(recipe, Lock(toolchains=toolchains))


def _with_local_sources(recipe: Recipe, given: Mapping[str, str]) -> Recipe:
    for name in given:
        source_named(recipe, name)
    for source in sources_of(recipe):
        settings, place = source.settings, given.get(source.name)
        what = f"its source {source.name} was" if source.name else "the wheel was built from"
        option = f"--source {source.name}=PLACE" if source.name else "--source"
        if place is None and LOCAL_SOURCE in (settings.git, settings.url, settings.path):
            raise InputError(f"{what} a local source. Say where it is with {option}.")
        if place is not None and settings.pypi:
            raise InputError(f"{what} an archive on an index, so leave out {option}")
        if place is not None:
            kinds = (kind for kind in ("git", "url", "path") if getattr(settings, kind))
            moved = dict.fromkeys(kinds, absolute_url(place, Path.cwd()))
            recipe = RecipeSource(recipe, source.name).changed(**moved).recipe
    return recipe


def _hints(built_by: str, options: Options, differing: list[str]) -> Iterator[str]:
    if built_by != f"kernel-wheels {__version__}":
        yield f"it was built by {built_by}, and this is kernel-wheels {__version__}"
    if options.toolchain != "provisioned":
        yield "it was built with a machine's own compilers, which the wheel does not pin"
    if not differing:
        yield "all files are the same; only the compression differs, as it does with another zlib"
