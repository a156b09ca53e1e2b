"""Solves and installs conda-forge packages through py-rattler; no conda is needed."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

from build_tools._errors import ToolchainError
from build_tools._toolchains.model import conda_platform, versions


def _channel() -> rattler.Channel:
    return rattler.Channel(os.environ.get("KERNEL_WHEELS_CONDA_CHANNEL") or "conda-forge")


def _url(file: str) -> str:
    return f"{_channel().base_url.rstrip('/')}/{file}"


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rattler's errors share no other base
        raise ToolchainError(
            f"{action} failed: {str(error).strip()}\nKERNEL_WHEELS_CONDA_CHANNEL names a mirror "
            "of conda-forge, and --toolchain system uses this machine's compilers."
        ) from error


def solve(specs: Sequence[str], lone_spec: str | None, scratch: Path) -> dict[str, str]:
    """SHA-256 by file for `specs` with their dependencies, and for `lone_spec` without."""
    # Fixed rather than detected, so that the answer suits every machine that uses the lock.
    assumed = {"__glibc": versions()["sysroot"], "__linux": "4.18", "__unix": "0"}
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in assumed.items()
    ]
    subdirs = [rattler.Subdir(conda_platform()), rattler.Subdir("noarch")]

    async def query() -> list[rattler.RepoDataRecord]:
        gateway = rattler.Gateway(cache_dir=scratch / "repodata")
        solved = await rattler.solve(
            [_channel()], specs, gateway, subdirs, virtual_packages=virtual
        )
        if lone_spec is None:
            return solved
        found = await gateway.query([_channel()], subdirs, [lone_spec], recursive=False)
        lone = [record for records in found for record in records]
        if not lone:
            raise LookupError(f"the channel has no {lone_spec}")
        return [*solved, max(lone, key=lambda r: (r.version, r.build_number, r.file_name))]

    with _explained("choosing the toolchain's packages"):
        records = asyncio.run(query())
    if unhashed := [record.file_name for record in records if not record.sha256]:
        raise ToolchainError(
            f"the channel gives no sha256 for {unhashed[0]}, so it cannot be pinned"
        )
    return {f"{r.subdir}/{r.file_name}": r.sha256.hex() for r in records if r.sha256}


def install(packages: Mapping[str, str], prefix: Path, scratch: Path) -> None:
    with _explained("installing the toolchain"):
        records = [_record(file, sha256) for file, sha256 in packages.items()]
        asyncio.run(
            rattler.install(
                records,
                prefix,
                cache_dir=scratch / "packages",
                execute_link_scripts=False,
                show_progress=False,
            )
        )


def extract(file: str, sha256: str, folder: Path) -> None:
    with _explained(f"downloading {file}"):
        client = rattler.Client.default_client()
        found, _ = asyncio.run(download_and_extract(client, _url(file), folder))
        if found.hex() != sha256.lower():
            raise ValueError(f"its sha256 is {found.hex()}, but the lock says {sha256}")


def _record(file: str, sha256: str) -> rattler.RepoDataRecord:
    subdir, file_name = file.split("/")
    name, version, build = re.sub(r"\.(conda|tar\.bz2)$", "", file_name).rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    return rattler.RepoDataRecord(package, file_name, _url(file), _channel().base_url)
