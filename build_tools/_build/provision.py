"""Locks a toolchain's packages and installs them, or finds the machine's own toolchain."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from build_tools._backends import backend_of
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import Recipe
from build_tools._recipe.values import unpassable_character
from build_tools._sources.pypi import pypi_tree
from build_tools._sources.tree import Selection
from build_tools._toolchains import gcc, libtorch, torch_headers
from build_tools._toolchains.model import Toolchain, conda_platform
from build_tools._util import Cache, FetchError, InputError, ToolchainError, log
from build_tools._util.files import fingerprint, require_writable, write_whole

_HEADERS_PREFIX, _HIPIFY_PREFIX = "headers of ", "hipify of "
_OF_WHEELS = (_HEADERS_PREFIX, _HIPIFY_PREFIX, libtorch.SPEC_PREFIX)


def require_buildable_cache(cache: Cache) -> Path:
    root = str(cache.root)
    if character := unpassable_character(root) or next((c for c in ",:=" if c in root), None):
        raise InputError(
            f"the cache's path {root!r} contains {character!r}, which gcc and nvcc cannot "
            "handle. Set KERNEL_WHEELS_CACHE to another folder."
        )
    return require_writable(cache.root, "the cache")


def lock_name(recipe: Recipe, cuda_version: str | None) -> str:
    return "-".join(filter(None, (recipe.library.backend, cuda_version, conda_platform())))


def pin(
    recipe: Recipe, cuda_version: str | None, locked: LockedToolchain | None, cache: Cache
) -> LockedToolchain:
    """The locked packages if the same specs are still wanted; otherwise a fresh solution."""
    specs = wanted_specs(recipe, cuda_version)
    if locked and locked.specs == specs:
        log.debug("using the locked toolchain, because its specs are unchanged")
        return locked
    log.debug("choosing toolchain packages, because no lock has the specs %s", specs)

    def solve(scratch: Path) -> dict[str, str]:
        from build_tools._toolchains import conda

        from_conda = [s for s in specs if not s.startswith(_OF_WHEELS)]
        if recipe.library.abi == "libtorch":
            return conda.solve(from_conda, None, scratch) | libtorch.pin(
                recipe.torch_release, cache
            )
        return conda.solve(from_conda[:-1], from_conda[-1], scratch)

    return _remembering(specs, solve, cache)


def pin_programs(specs: tuple[str, ...], cache: Cache) -> LockedToolchain:
    from build_tools._toolchains import conda

    return _remembering(specs, lambda scratch: conda.solve(specs, None, scratch), cache)


def _remembering(
    specs: tuple[str, ...], solve: Callable[[Path], dict[str, str]], cache: Cache
) -> LockedToolchain:
    """Offline, the last solution is used."""
    remembered = cache.root / "toolchains" / f"solved-{fingerprint(specs, conda_platform())}.json"
    if not (cache.offline and remembered.exists()):
        _require_online(cache)
        write_whole(remembered, json.dumps(solve(cache.kind_folder("toolchains"))).encode())
    return LockedToolchain(specs=specs, packages=json.loads(remembered.read_bytes()))


def wanted_specs(recipe: Recipe, cuda_version: str | None) -> tuple[str, ...]:
    toolchains, extra = backend_of(recipe).toolchains, recipe.toolchain.packages
    compilers = toolchains.conda_specs(recipe.toolchain, cuda_version)
    if recipe.library.abi == "libtorch":
        more = dict.fromkeys((*extra, *(libtorch.CUDA_PACKAGES if cuda_version else ())))
        return (*compilers, *more, libtorch.SPEC_PREFIX + recipe.torch_release)
    hipify = backend_of(recipe).translator.wheel if recipe.uses_hipify else None
    wheels = {_HEADERS_PREFIX: toolchains.header_wheel, _HIPIFY_PREFIX: hipify}
    pins = (name + "{pypi} {version} {sha256}".format_map(w) for name, w in wheels.items() if w)
    return (*compilers, *extra, torch_headers.spec(recipe.wheel.torch), *pins)


def installed(packages: Mapping[str, str], cache: Cache) -> Path:
    name = _folder_name("compilers", packages)
    return cache.folder("toolchains", name, lambda prefix: _install(packages, prefix, cache))


def provisioned(recipe: Recipe, pinned: LockedToolchain, cache: Cache) -> Toolchain:
    headers, packages = _split(pinned.packages)
    prefix = installed(packages, cache)
    compilers = backend_of(recipe).toolchains.in_prefix(gcc.in_prefix(prefix), prefix)
    if len(headers) != 1:
        raise ToolchainError(
            f"{recipe.lock_path} must name one torch package. Delete it and build again."
        )
    [(file, sha256)] = headers.items()
    if recipe.library.abi == "libtorch":
        include, libraries = libtorch.provisioned(recipe.torch_release, sha256, cache)
        return Toolchain("provisioned", compilers, include, pinned.packages, libraries)
    name = torch_headers.folder_name(headers)
    include = cache.folder("toolchains", name, lambda p: _extract(file, sha256, p, cache))
    toolchain = Toolchain("provisioned", compilers, include, pinned.packages)
    return _with_header_wheel(toolchain, recipe, cache)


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
    headers, compilers = _split(pinned.packages)
    names = [_folder_name("compilers", compilers)]
    if headers and not any(file.startswith(libtorch.FILE_PREFIX) for file in headers):
        names.append(torch_headers.folder_name(headers))
    return all(cache.has("toolchains", name) for name in names)


def _with_header_wheel(toolchain: Toolchain, recipe: Recipe, cache: Cache) -> Toolchain:
    if (wheel := backend_of(recipe).toolchains.header_wheel) is None:
        return toolchain
    selection = Selection(tuple(f"{wheel['include']}/{part}" for part in wheel["only"]), ())
    try:
        tree = pypi_tree(wheel["pypi"], wheel["version"], wheel["sha256"], selection, cache)
    except FetchError as error:
        raise ToolchainError(f"cannot get the {recipe.library.backend} headers: {error}") from error
    include = (tree.root / wheel["include"], *toolchain.compilers.include)
    compilers = replace(toolchain.compilers, include=include)
    return replace(toolchain, compilers=compilers, header_wheel=wheel)


def _split(packages: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """torch, and the rest."""
    headers = {file: sha for file, sha in packages.items() if re.search(r"/(lib)?torch-\d", file)}
    return headers, {file: sha for file, sha in packages.items() if file not in headers}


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
