"""Sends the index client's requests through urllib3, which retries them.

unearth needs an httpx client, and httpx retries nothing but a failed connection.
"""

import functools
import http.client
import ssl
import urllib.request
import warnings
from typing import Any
from urllib.parse import unquote

import httpx2
import urllib3
from urllib3.poolmanager import pool_classes_by_scheme

from build_tools._sources.pip_config import IndexSettings
from build_tools._util import InputError, log

_TEMPORARY_STATUSES = (408, 429, *range(500, 600))
_BACKOFF_S = 0.25
_LONGEST_WAIT_S = 60


class RetryingTransport(httpx2.BaseTransport):
    def __init__(self, settings: IndexSettings, context: ssl.SSLContext, max_bytes: int) -> None:
        self._context = context
        self._proxies = settings.proxies
        self._timeout = settings.timeout
        self._pool_classes = _bounded_pools(max_bytes)
        self._managers: dict[str | None, urllib3.PoolManager] = {}
        self._retry = urllib3.Retry(
            total=settings.retries,
            status_forcelist=_TEMPORARY_STATUSES,
            backoff_factor=_BACKOFF_S,
            backoff_max=_LONGEST_WAIT_S,
            retry_after_max=_LONGEST_WAIT_S,
        )

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        log.debug("HTTP %s %s", request.method, request.url)
        try:
            with warnings.catch_warnings():  # pip's trusted-host setting asks for no verification
                warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
                # The body is read here and not streamed, so that a truncated body is retried.
                response = self._manager(request.url).urlopen(
                    request.method,
                    str(request.url),
                    headers=dict(request.headers),
                    retries=self._retry,
                    timeout=self._timeout,
                    redirect=False,  # the client follows them, and keeps credentials to their host
                    decode_content=False,
                )
        except urllib3.exceptions.HTTPError as error:
            reason = error.reason if isinstance(error, urllib3.exceptions.MaxRetryError) else error
            raise httpx2.TransportError(f"{request.url} : {reason}", request=request) from error
        retries = len(response.retries.history) if response.retries else 0
        log.debug("HTTP status %d, after %d retries", response.status, retries)
        headers, body = list(response.headers.items()), httpx2.ByteStream(response.data or b"")
        return httpx2.Response(response.status, headers=headers, stream=body)

    def close(self) -> None:
        for manager in self._managers.values():
            manager.clear()

    def _manager(self, url: httpx2.URL) -> urllib3.PoolManager:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if urllib.request.proxy_bypass_environment(url.netloc.decode(), self._proxies):  # type: ignore[attr-defined]
            proxy = None
        if proxy not in self._managers:
            log.debug("the proxy for %s is %s", url.host, proxy or "none")
            manager = self._through(proxy) if proxy else urllib3.PoolManager()
            manager.connection_pool_kw["ssl_context"] = self._context
            manager.connection_pool_kw["cert_reqs"] = self._context.verify_mode
            manager.pool_classes_by_scheme = self._pool_classes
            self._managers[proxy] = manager
        return self._managers[proxy]

    def _through(self, proxy: str) -> urllib3.ProxyManager:
        url = urllib3.util.parse_url(proxy)
        login = unquote(url.auth) if url.auth else None
        headers = urllib3.make_headers(proxy_basic_auth=login, proxy_basic_auth_encoding="utf-8")
        return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=headers)


@functools.cache
def _bounded_pools(max_bytes: int) -> dict[str, type[urllib3.HTTPConnectionPool]]:
    """Connection pools that refuse a larger body before it fills the memory."""

    class Response(http.client.HTTPResponse):
        def read(self, amt: int | None = None) -> bytes:
            if amt is not None:
                return super().read(amt)
            if self.length is None:  # chunked, or ended by closing the connection
                body = super().read(max_bytes + 1)
                if len(body) <= max_bytes:
                    return body
            elif self.length <= max_bytes:
                return super().read()
            raise InputError(f"a download is larger than the limit of {max_bytes >> 30} GiB")

    def bounded(pool: Any) -> Any:
        connection = type("Connection", (pool.ConnectionCls,), {"response_class": Response})
        return type(pool.__name__, (pool,), {"ConnectionCls": connection})

    return {scheme: bounded(pool) for scheme, pool in pool_classes_by_scheme.items()}
