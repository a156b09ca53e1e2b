"""Pins a toolchain's packages and installs them, or finds the machine's own."""

import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from build_tools._backends.cuda import toolchain as cuda
from build_tools._backends.rocm import toolchain as rocm
from build_tools._recipe.lock import LockedToolchain
from build_tools._recipe.model import Recipe
from build_tools._toolchains import gcc as cpu
from build_tools._toolchains import libtorch, torch_headers, vendor_headers
from build_tools._toolchains.model import Backend, Compilers, Toolchain, conda_platform
from build_tools._util.cache import Cache
from build_tools._util.errors import ToolchainError
from build_tools._util.files import fingerprint, write_whole

# An Ascend library is host code. Its op package is built with the machine's CANN.
BACKENDS: dict[str, Backend] = {"cpu": cpu, "cuda": cuda, "rocm": rocm, "ascend": cpu}


def backend_of(recipe: Recipe) -> Backend:
    return BACKENDS[recipe.library.backend]


def lock_name(recipe: Recipe, cuda_version: str | None) -> str:
    return "-".join(filter(None, (recipe.library.backend, cuda_version, conda_platform())))


def pin(
    recipe: Recipe, cuda_version: str | None, locked: LockedToolchain | None, cache: Cache
) -> LockedToolchain:
    """The locked packages while they answer the same request; otherwise a fresh solution."""
    specs = wanted_specs(recipe, cuda_version)
    if locked and locked.specs == specs:
        return locked
    remembered = cache.root / "toolchains" / f"solved-{fingerprint(specs, conda_platform())}.json"
    if not cache.offline:
        from build_tools._toolchains import conda

        scratch = cache.kind_folder("toolchains")
        elsewhere = (vendor_headers.SPEC_PREFIX, libtorch.SPEC_PREFIX)
        from_conda = [spec for spec in specs if not spec.startswith(elsewhere)]
        if recipe.library.abi == "libtorch":
            packages = conda.solve(from_conda, None, scratch)
            packages |= libtorch.pin(recipe.torch_release, cache)
        else:
            packages = conda.solve(from_conda[:-1], from_conda[-1], scratch)
        write_whole(remembered, json.dumps(packages).encode())
    elif not remembered.exists():
        raise _not_cached()
    return LockedToolchain(specs=specs, packages=json.loads(remembered.read_bytes()))


def wanted_specs(recipe: Recipe, cuda_version: str | None) -> tuple[str, ...]:
    compilers = backend_of(recipe).specs(recipe.toolchain, cuda_version)
    if recipe.library.abi == "libtorch":
        for_aten = libtorch.CUDA_PACKAGES if cuda_version else ()
        more = dict.fromkeys((*recipe.toolchain.packages, *for_aten))
        return (*compilers, *more, libtorch.SPEC_PREFIX + recipe.torch_release)
    headers = (
        torch_headers.spec(recipe.wheel.torch),
        *vendor_headers.header_specs(recipe.library.backend),
    )
    return (*compilers, *recipe.toolchain.packages, *headers)


def provisioned(recipe: Recipe, pinned: LockedToolchain, cache: Cache) -> Toolchain:
    headers, compilers = _split(pinned.packages)
    prefix = cache.folder(
        "toolchains", _folder_name("compilers", compilers), lambda p: _install(compilers, p, cache)
    )
    found = _with_vendor_headers(backend_of(recipe).in_prefix(prefix), recipe, cache)
    if len(headers) != 1:
        raise ToolchainError("the lock must name one torch package; delete it and build again")
    [(file, sha256)] = headers.items()
    if recipe.library.abi == "libtorch":
        include, libraries = libtorch.provisioned(recipe.torch_release, sha256, cache)
        return Toolchain("provisioned", found, include, pinned.packages, libraries)
    name = _folder_name("torch-headers", headers)
    include = cache.folder("toolchains", name, lambda p: _extract(file, sha256, p, cache))
    return Toolchain("provisioned", found, include, pinned.packages)


def _with_vendor_headers(compilers: Compilers, recipe: Recipe, cache: Cache) -> Compilers:
    folders = vendor_headers.header_folders(recipe.library.backend, cache)
    return replace(compilers, include=(*folders, *compilers.include))


def is_installed(pinned: LockedToolchain, cache: Cache) -> bool:
    headers, compilers = _split(pinned.packages)
    names = [_folder_name("compilers", compilers)]
    if not any(file.startswith(libtorch.FILE_PREFIX) for file in headers):
        names.append(_folder_name("torch-headers", headers))
    return all(cache.has("toolchains", name) for name in names)


def from_machine(recipe: Recipe, cache: Cache) -> Toolchain:
    compilers = backend_of(recipe).on_machine()
    if compilers.hip_clang is None:  # a machine's ROCm has its own
        compilers = _with_vendor_headers(compilers, recipe, cache)
    if recipe.library.abi == "libtorch":
        include, libraries = libtorch.on_machine(recipe.torch_release, cache)
        build = libtorch.full_version(libraries)
        return Toolchain("system", compilers, include, torch_libraries=libraries, torch_build=build)
    return Toolchain("system", compilers, torch_headers.on_machine(recipe.wheel.torch, cache))


def _split(packages: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    headers = {file: sha for file, sha in packages.items() if re.search(r"/(lib)?torch-\d", file)}
    return headers, {file: sha for file, sha in packages.items() if file not in headers}


def _folder_name(kind: str, packages: Mapping[str, str]) -> str:
    return f"{kind}-{fingerprint(packages)}"


def _not_cached() -> ToolchainError:
    return ToolchainError("the toolchain is not in the cache. Run once without --offline.")


def _install(packages: Mapping[str, str], prefix: Path, cache: Cache) -> None:
    if cache.offline:
        raise _not_cached()
    from build_tools._toolchains import conda

    cache.reporter.note(f"installing {len(packages)} compiler packages")
    conda.install(packages, prefix, prefix.parent)
    # conda's gcc gives everything it links an RPATH into its own folder.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        write_whole(specs, re.sub(rb"%\{!static:-rpath [^}]*\}", b"", specs.read_bytes()))


def _extract(file: str, sha256: str, folder: Path, cache: Cache) -> None:
    if cache.offline:
        raise _not_cached()
    from build_tools._toolchains import conda

    cache.reporter.note("fetching torch's stable headers")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        conda.install({file: sha256}, Path(scratch, "prefix"), Path(scratch))
        torch_headers.copy_stable(Path(scratch, "prefix/include"), folder)
