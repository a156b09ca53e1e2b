"""Solves and installs conda-forge packages through py-rattler; no conda is needed."""

import asyncio
import base64
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import rattler
from rattler.exceptions import InstallerError
from rattler.networking.middleware import (
    AddHeadersMiddleware,
    AuthenticationMiddleware,
    GCSMiddleware,
    MirrorMiddleware,
    OciMiddleware,
    RetryMiddleware,
    S3Middleware,
)

from build_tools._toolchains.model import conda_platform, versions
from build_tools._toolchains.platforms import CONDA_SUBDIRS, X86_64
from build_tools._util import InputError, ToolchainError, log
from build_tools._util.credentials import checked_url, without_credentials

_VARIABLE = "KERNEL_WHEELS_CONDA_CHANNEL"
_TOKEN_SEGMENT = re.compile(r"/t/[^/]+(?=/)")
_RETRIES = 3


def _given_channel() -> str:
    try:
        return checked_url(os.environ.get(_VARIABLE, "").strip() or "conda-forge")
    except ValueError as error:
        raise InputError(f"{_VARIABLE}: {error}") from None


def _channel() -> rattler.Channel:
    """Without credentials, since rattler stores its URL in the cache and in each toolchain."""
    return rattler.Channel(_TOKEN_SEGMENT.sub("", without_credentials(_given_channel())))


def _client() -> rattler.Client:
    """It retries, and adds the channel's credentials to each request as it is sent."""
    given = urlsplit(_given_channel())
    middlewares: list[Any] = [RetryMiddleware(_RETRIES)]
    if _TOKEN_SEGMENT.search(given.path):
        with_token = without_credentials(given.geturl()).rstrip("/") + "/"
        middlewares.append(MirrorMiddleware({_url(""): [with_token]}))
    if given.username is not None:
        login = base64.b64encode(unquote_to_bytes(f"{given.username}:{given.password or ''}"))
        header = {"Authorization": f"Basic {login.decode()}"}
        middlewares.append(
            AddHeadersMiddleware(lambda host, path: header if host == given.hostname else None)
        )
    middlewares += [AuthenticationMiddleware(), OciMiddleware(), GCSMiddleware(), S3Middleware()]
    return rattler.Client(middlewares)


def _url(file: str) -> str:
    return f"{_channel().base_url.rstrip('/')}/{file}"


@contextmanager
def _as_toolchain_error(action: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # rattler's errors share no other base
        raise ToolchainError(
            f"{action} failed: {str(error).strip()}\nKERNEL_WHEELS_CONDA_CHANNEL names a mirror "
            "of conda-forge, and --toolchain system uses this machine's compilers."
        ) from None  # the cause quotes the URL with its token


def solve(
    specs: Sequence[str], headers: str | None, scratch: Path, subdir: str | None = None
) -> dict[str, str]:
    """The SHA-256 of each package file, by default for this machine's `subdir`.

    Of the package `headers`, only those are used. So its dependencies are left out, and every
    platform gets the same file.
    """
    # Fixed rather than detected, so that the result suits every machine that uses the lock.
    assumed = {"__glibc": versions()["sysroot"], "__linux": "4.18", "__unix": "0"}
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in assumed.items()
    ]
    subdirs = [rattler.Subdir(subdir or conda_platform()), rattler.Subdir("noarch")]

    async def query() -> list[rattler.RepoDataRecord]:
        gateway = rattler.Gateway(cache_dir=scratch / "repodata", client=_client())
        solved = await rattler.solve(
            [_channel()], specs, gateway, subdirs, virtual_packages=virtual
        )
        if headers is None:
            return solved
        of_x86 = [rattler.Subdir(CONDA_SUBDIRS[X86_64])]
        found = await gateway.query([_channel()], of_x86, [headers], recursive=False)
        matches = [record for records in found for record in records]
        if not matches:
            raise LookupError(f"the channel has no {headers}")
        return [*solved, max(matches, key=lambda r: (r.version, r.build_number, r.file_name))]

    log.debug("solving %s with the channel %s", specs, _url(""))
    with _as_toolchain_error("choosing the toolchain's packages"):
        records = asyncio.run(query())
    if unhashed := [record.file_name for record in records if not record.sha256]:
        raise ToolchainError(
            f"the channel gives no sha256 for {unhashed[0]}, so it cannot be pinned"
        )
    return {f"{r.subdir}/{r.file_name}": r.sha256.hex() for r in records if r.sha256}


def install(packages: Mapping[str, str], prefix: Path, scratch: Path) -> None:
    def link(urls: Mapping[str, str]) -> None:
        records = [_record(file, sha256, urls[file]) for file, sha256 in packages.items()]
        asyncio.run(
            rattler.install(
                records,
                prefix,
                cache_dir=scratch / "packages",
                client=_client(),
                execute_link_scripts=False,
                show_progress=False,
            )
        )

    log.debug("installing %s from %s into %s", ", ".join(packages), _url(""), prefix)
    with _as_toolchain_error("installing the toolchain"):
        urls = {file: _url(file) for file in packages}
        try:
            link(urls)
        except InstallerError as error:
            # rattler does not retry this temporary failure, so urllib3 fetches what is missing.
            if "error reading a body" not in str(error) or not _url("").startswith("http"):
                raise
            with tempfile.TemporaryDirectory(prefix="kernel-wheels-packages-") as folder:
                missing = (f for f in packages if not (scratch / "packages" / _stem(f)).is_dir())
                link(urls | {file: _downloaded(file, Path(folder)) for file in missing})


def _downloaded(file: str, folder: Path) -> str:
    """Returns the copy's URL. rattler checks its hash."""
    from build_tools._sources.index import download_url

    channel = _given_channel()
    copy = folder / file.partition("/")[2]
    download_url(f"{channel.rstrip('/')}/{file}" if "://" in channel else _url(file), copy)
    return copy.as_uri()


def _stem(file: str) -> str:
    return re.sub(r"\.(conda|tar\.bz2)$", "", file.partition("/")[2])


def _record(file: str, sha256: str, url: str) -> rattler.RepoDataRecord:
    subdir, file_name = file.split("/")
    name, version, build = _stem(file).rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    return rattler.RepoDataRecord(package, file_name, url, _channel().base_url)
