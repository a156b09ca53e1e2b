"""An sccache server that lives as long as one build. No failure of it fails the build."""

import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from build_tools._build.driver import CHILDREN
from build_tools._util import Cache, counted
from build_tools._util.process import attempt, start

FOLDER = "sccache"
# Only the server gets these: its stores' addresses and credentials.
_SERVER_VARIABLES = (
    *("SCCACHE_", "AWS_", "ACTIONS_", "AZURE_", "GOOGLE_", "ALIBABA_", "SSL_CERT_", "XDG_"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
_START_LIMIT_S = 10  # as sccache's own
_QUERY_LIMIT_S = 10
_WATCH_S = 2
_MAX_TEMPORARY_PATH = 60  # a socket's whole path may have 108 bytes


@dataclass
class CacheUse:
    """Counts of compiler runs. A CUDA unit has several."""

    variables: dict[str, str] = field(default_factory=dict)  # for the steps
    hits: int = 0
    misses: int = 0
    remote: int = 0  # of the misses, those that other machines compiled

    def as_json(self) -> dict[str, int]:
        return {"hits": self.hits, "misses": self.misses, "remote": self.remote}


@contextmanager
def compile_cache(
    program: Path | None, cache: Cache, base: Mapping[str, str], log: Path
) -> Iterator[CacheUse]:
    """The counts are filled in when the block has ended."""
    use = CacheUse()
    if program is None:
        yield use
        return
    local = {**base, "SCCACHE_DIR": os.environ.get("SCCACHE_DIR") or str(cache.kind_folder(FOLDER))}
    own = {name: value for name, value in os.environ.items() if name.startswith(_SERVER_VARIABLES)}
    with ExitStack() as stack:
        client = stack.enter_context(_server(program, local | own, log))
        if client is None:
            output_lines = log.read_text(errors="replace").strip().splitlines()
            cause = next(iter(output_lines), f"no answer in {_START_LIMIT_S} s")[:300]
            cache.reporter.warn(
                f"sccache did not start, so this machine's own cache is used: {cause}"
            )
            client = stack.enter_context(
                _server(program, local | {"SCCACHE_CONF": os.devnull}, log)
            )
        if client is None:
            cache.reporter.warn("sccache does not start here, so nothing is cached")
            yield use
            return
        is_distributed = "Disabled" not in _query(program, client, "--dist-status")
        use.variables = {**client, "KERNEL_WHEELS_SCCACHE": str(program)}
        use.variables |= {"KERNEL_WHEELS_REMOTE": "1"} if is_distributed else {}
        with _disabled_if_store_dies(program, client):
            yield use
        _count(_statistics(program, client), use, cache)


@contextmanager
def _disabled_if_store_dies(program: Path, client: dict[str, str]) -> Iterator[None]:
    """sccache would retry for 40 s in each compiler run. Hiding its socket stops that."""
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(_WATCH_S):
            stats = _statistics(program, client)
            # A store that never accepted a write is read-only, and still gives hits.
            if stats.get("cache_writes") and stats.get("cache_write_errors"):
                address = Path(client["SCCACHE_SERVER_UDS"])
                client["SCCACHE_SERVER_UDS"] = str(address.rename(address.with_name("hidden")))
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


@contextmanager
def _server(program: Path, env: Mapping[str, str], log: Path) -> Iterator[dict[str, str] | None]:
    """Yields what a client needs to reach it."""
    parent = tempfile.gettempdir()
    is_short = len(os.fsencode(parent)) <= _MAX_TEMPORARY_PATH
    with tempfile.TemporaryDirectory(dir=parent if is_short else "/tmp") as private:
        address = Path(private, "socket")
        client = {
            "SCCACHE_SERVER_UDS": str(address),
            "SCCACHE_CONF": os.devnull,
            "SCCACHE_DIR": env["SCCACHE_DIR"],
            "SCCACHE_IDLE_TIMEOUT": "5",  # for a server that a client starts if ours has just died
        }
        settings = {
            "SCCACHE_SERVER_UDS": str(address),
            "SCCACHE_START_SERVER": "1",
            "SCCACHE_NO_DAEMON": "1",
            "SCCACHE_IDLE_TIMEOUT": "0",
            "SCCACHE_DIRECT": "false",  # it would miss a new header that hides an old one
        }
        with (
            log.open("wb") as output,
            start(
                ["/bin/sh", CHILDREN / "serve.sh", program, private],
                env={**env, **settings},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ) as process,
        ):
            deadline = time.monotonic() + _START_LIMIT_S
            while process.poll() is None and not address.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            if address.exists():
                yield client
                return
    yield None


def _query(program: Path, client: Mapping[str, str], *options: str) -> str:
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(client["SCCACHE_SERVER_UDS"]) != 0:
            return ""
    with suppress(subprocess.TimeoutExpired):
        result = attempt([program, *options], env=client, timeout=_QUERY_LIMIT_S, quiet=True)
        return result.stdout.decode(errors="replace")
    return ""


def _statistics(program: Path, client: Mapping[str, str]) -> dict[str, Any]:
    with suppress(ValueError, KeyError):
        text = _query(program, client, "--show-stats", "--stats-format=json")
        return dict(json.loads(text)["stats"])
    return {}


def _count(stats: Mapping[str, Any], use: CacheUse, cache: Cache) -> None:
    try:
        use.hits, use.misses = (
            sum(stats[f"cache_{k}"]["counts"].values()) for k in ("hits", "misses")
        )
        use.remote = sum(stats["dist_compiles"].values())
        lost = stats["cache_write_errors"] + stats["cache_read_errors"] + stats["cache_timeouts"]
        lost_remotely = stats["dist_errors"]
        refused = stats["compile_requests"] - use.hits - use.misses
    except KeyError:
        cache.reporter.warn("sccache stopped during the build, which went on without it")
        return
    elsewhere = f", {use.remote} of them on other machines" if use.remote else ""
    cache.reporter.note(f"sccache: {counted(use.hits, 'hit')}, {use.misses} compiled{elsewhere}")
    if refused > 0:
        cache.reporter.warn(
            f"sccache could not cache {counted(refused, 'compiler run')}, most likely because of "
            "a flag that it does not support. The wheel is right, but other builds must compile "
            "those again."
        )
    if lost:
        cache.reporter.warn(f"sccache could not reach its store {counted(lost, 'time')}")
    if lost_remotely:
        cache.reporter.warn(f"no worker took {counted(lost_remotely, 'job')}, which ran here")
