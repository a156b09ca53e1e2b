"""Locks a toolchain's packages and installs them, or finds the machine's own toolchain."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._build.packages import Parts, Wanted, platforms_of
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import Recipe
from build_tools._recipe.values import unpassable_character
from build_tools._sources.tree import Selection
from build_tools._toolchains import gcc, libtorch, link_stubs, torch_headers, wheels
from build_tools._toolchains.model import Compilers, Toolchain, conda_platform
from build_tools._toolchains.platforms import X86_64, Platforms, conda_subdir
from build_tools._util import Cache, InputError, ToolchainError, log
from build_tools._util.files import fingerprint, require_writable, write_whole


def require_buildable_cache(cache: Cache) -> Path:
    root = str(cache.root)
    if character := unpassable_character(root) or next((c for c in ",:=" if c in root), None):
        raise InputError(
            f"the cache's path {root!r} contains {character!r}, which gcc and nvcc cannot "
            "handle. Set KERNEL_WHEELS_CACHE to another folder."
        )
    return require_writable(cache.root, "the cache")


def require_buildable_platform(recipe: Recipe, platforms: Platforms, toolchain: str) -> None:
    """`toolchain` is the option's value."""
    if not platforms.is_cross:
        return
    there = f"Build on an {platforms.target} machine"
    if platforms.build != X86_64:
        raise ToolchainError(f"only x86_64 machines cross-compile. {there}.")
    if toolchain == "system":
        raise InputError(
            f"--toolchain system cannot cross-compile. {there}, or use the provisioned toolchain."
        )
    require_backend_for(recipe, platforms.target)
    if recipe.op_package:
        raise ToolchainError(
            f"{recipe.name} has an [op_package], which the vendor's toolkit builds only for its "
            f"own machine. {there}."
        )


def require_backend_for(recipe: Recipe, platform: str) -> None:
    backend = backend_of(recipe)
    has_device_compiler = backend.compiler.endings and backend.compiler.compiles_device_units
    if platform != X86_64 and has_device_compiler and not backend.toolchains.cross_compiles:
        raise InputError(f"the {recipe.library.backend} backend cannot build for {platform} hosts")


def lock_name(recipe: Recipe, cuda_version: str | None, platforms: Platforms | None = None) -> str:
    platforms = platforms or Platforms()
    across = f"to-{platforms.target}" if platforms.is_cross else None
    parts = (recipe.library.backend, cuda_version, conda_subdir(platforms.build), across)
    return "-".join(filter(None, parts))


def pin(
    recipe: Recipe,
    cuda_version: str | None,
    locked: LockedToolchain | None,
    cache: Cache,
    platforms: Platforms | None = None,
) -> LockedToolchain:
    """The locked packages if the same specs are still wanted; otherwise a fresh solution."""
    wanted = Wanted.of(recipe, cuda_version, platforms or Platforms())
    if locked and locked.specs == wanted.specs:
        log.debug("using the locked toolchain, because its specs are unchanged")
        return locked
    log.debug("choosing toolchain packages, because no lock has the specs %s", wanted.specs)
    subdir = conda_subdir(wanted.platforms.build)
    return _remembering(wanted.specs, subdir, lambda scratch: wanted.solve(scratch, cache), cache)


def pin_programs(
    specs: tuple[str, ...], cache: Cache, subdir: str | None = None
) -> LockedToolchain:
    from build_tools._toolchains import conda

    subdir = subdir or conda_platform()
    return _remembering(specs, subdir, lambda path: conda.solve(specs, None, path, subdir), cache)


def _remembering(
    specs: tuple[str, ...], subdir: str, solve: Callable[[Path], dict[str, str]], cache: Cache
) -> LockedToolchain:
    """Offline, the last solution is used."""
    remembered = cache.root / "toolchains" / f"solved-{fingerprint(specs, subdir)}.json"
    if not (cache.offline and remembered.exists()):
        _require_online(cache)
        write_whole(remembered, json.dumps(solve(cache.kind_folder("toolchains"))).encode())
    return LockedToolchain(specs=specs, packages=json.loads(remembered.read_bytes()))


def wanted_specs(
    recipe: Recipe, cuda_version: str | None, platforms: Platforms | None = None
) -> tuple[str, ...]:
    return Wanted.of(recipe, cuda_version, platforms or Platforms()).specs


def installed(packages: Mapping[str, str], cache: Cache) -> Path:
    name = _folder_name("compilers", packages)
    return cache.folder("toolchains", name, lambda prefix: _install(packages, prefix, cache))


def provisioned(
    recipe: Recipe, pinned: LockedToolchain, cache: Cache, platforms: Platforms | None = None
) -> Toolchain:
    platforms = platforms or Platforms()
    parts = Parts.of(pinned.packages, platforms)
    prefix = installed(parts.tools, cache)
    compilers = backend_of(recipe).toolchains.in_prefix(gcc.in_prefix(prefix, platforms), prefix)
    if platforms.is_cross:
        compilers = _with_target_libraries(compilers, recipe, parts, cache)
    if len(parts.torch) != 1:
        raise ToolchainError(
            f"{recipe.lock_path} must name one torch package. Delete it and build again."
        )
    [(file, sha256)] = parts.torch.items()
    if recipe.library.abi == "libtorch":
        include, libraries = libtorch.provisioned(file, sha256, cache)
        return Toolchain("provisioned", compilers, include, pinned.packages, libraries)
    name = torch_headers.folder_name(parts.torch)
    include = cache.folder("toolchains", name, lambda p: _extract(file, sha256, p, cache))
    toolchain = Toolchain("provisioned", compilers, include, pinned.packages)
    return _with_header_wheel(toolchain, recipe, cache)


def _with_target_libraries(
    compilers: Compilers, recipe: Recipe, parts: Parts, cache: Cache
) -> Compilers:
    """In place of the vendor's toolkit's own, which are for this machine."""
    folders, include = [], compilers.include
    for name in recipe.library.libraries:
        places = (folder / f"lib{name}.so" for folder in compilers.library_folders)
        if library := next(filter(Path.exists, places), None):
            folders.append(link_stubs.stub_folder(library, compilers, cache))
    for file, sha256 in parts.target_wheels.items():
        root = wheels.unpacked(file, sha256, Selection(("**/lib/*.a",), ()), cache)
        if not (found := sorted({archive.parent for archive in root.rglob("*.a")})):
            raise ToolchainError(
                f"{file} has no static libraries, so this toolkit cannot cross-compile. Choose a "
                f"newer one, or build on an {compilers.platforms.target} machine."
            )
        folders += found
    if parts.target_packages:
        prefix = installed(parts.target_packages, cache)
        folders, include = [*folders, prefix / "lib"], (prefix / "include", *include)
    return replace(compilers, include=include, library_folders=tuple(folders))


def from_machine(recipe: Recipe, cache: Cache) -> Toolchain:
    compilers = backend_of(recipe).toolchains.on_machine(gcc.on_machine())
    if recipe.library.abi == "libtorch":
        include, libraries = libtorch.on_machine(recipe.torch_release, cache)
        build = libtorch.full_version(libraries)
        return Toolchain("system", compilers, include, torch_libraries=libraries, torch_build=build)
    toolchain = Toolchain("system", compilers, torch_headers.on_machine(recipe.wheel.torch, cache))
    # A machine's device compiler comes with its own headers.
    return toolchain if compilers.device else _with_header_wheel(toolchain, recipe, cache)


def is_installed(pinned: LockedToolchain, cache: Cache) -> bool:
    parts = Parts.of(pinned.packages, platforms_of(pinned.packages))
    names = [_folder_name("compilers", parts.tools)]
    if parts.torch and not any(file.startswith(wheels.FILE_PREFIX) for file in parts.torch):
        names.append(torch_headers.folder_name(parts.torch))
    return all(cache.has("toolchains", name) for name in names)


def _with_header_wheel(toolchain: Toolchain, recipe: Recipe, cache: Cache) -> Toolchain:
    if (wheel := backend_of(recipe).toolchains.headers_for(recipe)) is None:
        return toolchain
    selection = Selection(tuple(f"{wheel['include']}/{part}" for part in wheel["only"]), ())
    root = wheels.unpacked_pin(wheel, selection, cache)
    include = (root / wheel["include"], *toolchain.compilers.include)
    compilers = replace(toolchain.compilers, include=include)
    return replace(toolchain, compilers=compilers, header_wheel=wheel)


def _folder_name(kind: str, packages: Mapping[str, str]) -> str:
    return f"{kind}-{fingerprint(packages)}"


def _require_online(cache: Cache) -> None:
    if cache.offline:
        raise ToolchainError("the toolchain is not in the cache. Run once without --offline.")


def _install(packages: Mapping[str, str], prefix: Path, cache: Cache) -> None:
    _require_online(cache)
    from build_tools._toolchains import conda

    cache.reporter.note(f"installing {len(packages)} toolchain packages")
    conda.install(packages, prefix, prefix.parent)
    # conda's gcc gives everything it links an RPATH into its own folder.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        write_whole(specs, re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs.read_bytes()))


def _extract(file: str, sha256: str, folder: Path, cache: Cache) -> None:
    _require_online(cache)
    from build_tools._toolchains import conda

    cache.reporter.note("fetching torch's stable headers")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        conda.install({file: sha256}, Path(scratch, "prefix"), Path(scratch))
        torch_headers.copy_stable(Path(scratch, "prefix/include"), folder)
