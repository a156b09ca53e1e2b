"""Lists a project's files on the package index, and downloads one."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import httpx2
from packaging.utils import canonicalize_version
from unearth import Link, Package, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import Fetcher, PyPIClient

from build_tools._sources.pip_config import IndexSettings, read_index_settings
from build_tools._sources.transport import RetryingTransport
from build_tools._util import FetchError, InputError, listing, log
from build_tools._util.files import file_sha256, replacing

MAX_DOWNLOAD = 2 << 30


def download(name: str, version: str, sha256: str, destination: Path) -> None:
    with _index(f"downloading {name} {version}") as (client, finder):
        seen = []
        with replacing(destination) as scratch:
            for link in _candidates(finder, name, version, sha256):
                _save(client, link, scratch)
                if (digest := file_sha256(scratch)) == sha256:
                    return
                log.debug("discarding %s, because its sha256 is not the pinned one", link.filename)
                seen.append(f"{link.filename} has {digest}")
            raise FetchError(
                f"the download does not have the pinned sha256 {sha256}: {listing(seen, 4)}. "
                "Nothing was cached. Either it was damaged on the way, or source.sha256 is wrong."
            )


def download_by_name(name: str, filename: str, destination: Path) -> None:
    with _index(f"downloading {filename}") as (client, finder):
        links = [p.link for p in _packages(finder, name) if p.link.filename == filename]
        if not links:
            raise FetchError(f"the index no longer lists {filename}")
        _save(client, links[0], destination)


def download_url(url: str, destination: Path) -> None:
    """Downloads a file that is not on an index, with the same proxies and retries."""
    with _index(f"downloading {destination.name}", needs_index=False) as (client, _):
        _save(client, Link(url), destination)


def list_files(name: str) -> list[tuple[str, str, str | None, bool]]:
    """Each file's version, name and stated hash, and whether it is yanked."""
    with _index(f"listing {name}") as (_, finder):
        return [
            (p.version, p.link.filename, _stated_hash(p.link), p.link.yank_reason is not None)
            for p in _packages(finder, name)
            if p.version
        ]


def _packages(finder: PackageFinder, name: str, version: str = "") -> list[Package]:
    """The files of one release, or else of all releases."""
    packages = list(finder.find_all_packages(name, allow_yanked=True))
    wanted = canonicalize_version(version)
    if found := [p for p in packages if wanted in ("", canonicalize_version(p.version or ""))]:
        return found
    places = listing([source["url"] for source in finder.sources])
    versions = list(dict.fromkeys(package.version for package in packages))
    advice = f"They have {listing(versions)}." if versions else "Check the name and the network."
    raise FetchError(f"{f'{name} {version}'.strip()} was not found at {places} . {advice}")


@contextmanager
def _index(action: str, needs_index: bool = True) -> Iterator[tuple[PyPIClient, PackageFinder]]:
    settings = read_index_settings()
    if needs_index and settings.no_index and not settings.find_links:
        raise FetchError("pip is set to no-index and has no find-links. Change one of the two.")
    main_url = settings.index_url or PackageFinder().sources[0]["url"]
    urls = [] if settings.no_index else [main_url, *settings.extra_index_urls]

    def transport(verify: bool) -> RetryingTransport:
        return RetryingTransport(settings, _tls_context(settings, verify), MAX_DOWNLOAD)

    try:
        with PyPIClient(
            trusted_hosts=settings.trusted_hosts,
            transport=transport(verify=True),
            mounts={f"all://{host}": transport(verify=False) for host in settings.trusted_hosts},
            follow_redirects=True,
        ) as client:
            client.auth = MultiDomainBasicAuth(prompting=False, index_urls=urls)
            session = cast(Fetcher, client)  # unearth's own client, though its types say otherwise
            finder = PackageFinder(
                session, index_urls=urls, find_links=settings.find_links, ignore_compatibility=True
            )
            yield client, finder
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise FetchError(
            f"{action} failed: {error}. Nothing was cached; check the "
            "network and pip's index settings, then try again."
        ) from None  # the cause quotes the URL with its token


def _tls_context(settings: IndexSettings, verify: bool) -> ssl.SSLContext:
    try:
        if verify and settings.cert:
            context = ssl.create_default_context(cafile=settings.cert)
        else:
            context = httpx2.create_ssl_context(verify=verify)
        if settings.client_cert:
            context.load_cert_chain(settings.client_cert)
    except OSError as error:
        raise InputError(f"pip's cert or client-cert cannot be loaded: {error}") from error
    return context


def _candidates(finder: PackageFinder, name: str, version: str, sha256: str) -> list[Link]:
    links = [package.link for package in _packages(finder, name, version)]
    if stated := [link for link in links if _stated_hash(link) == sha256]:
        return stated[:1]
    if unstated := [link for link in links if not _stated_hash(link)]:
        return sorted(unstated, key=lambda link: link.is_wheel)
    offered = listing([f"{link.filename} ({_stated_hash(link)})" for link in links], 4)
    raise InputError(
        f"no file of {name} {version} has the sha256 {sha256}. The index has: {offered}. "
        "Correct source.sha256 if you trust one of them."
    )


def _stated_hash(link: Link) -> str | None:
    stated = (link.hash_option or {}).get("sha256")
    return stated[0].lower() if stated else None


def _save(client: PyPIClient, link: Link, path: Path) -> None:
    # Some servers send a .tar.gz as gzip-encoded. It must not be unpacked on the way.
    headers = {"Accept-Encoding": "identity"}
    with client.get_stream(link.normalized, headers=headers) as response, path.open("wb") as file:
        response.raise_for_status()
        file.writelines(response.iter_raw())
