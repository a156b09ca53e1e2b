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
from build_tools._sharing.store import Store
from build_tools._util import Cache, counted
from build_tools._util.process import attempt, start

FOLDER = "sccache"
# Only the server gets these: its stores' addresses and credentials.
_SERVER_VARIABLES = (
    *("SCCACHE_", "AWS_", "ACTIONS_", "AZURE_", "GOOGLE_", "ALIBABA_", "SSL_CERT_", "XDG_"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
_OF_A_FOLDER = ("SCCACHE_DIR", "SCCACHE_CACHE_SIZE", "SCCACHE_LOCAL_RW_MODE")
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
    program: Path | None,
    cache: Cache,
    base: Mapping[str, str],
    log: Path,
    store: Store | None = None,
) -> Iterator[CacheUse]:
    """The counts are filled in when the block has ended. `store` is the one that sccache uses."""
    use = CacheUse()
    if program is None:
        yield use
        return
    folder = str(cache.kind_folder(FOLDER))
    local = {**base, "SCCACHE_DIR": folder, "SCCACHE_CONF": os.devnull}
    own = {name: value for name, value in os.environ.items() if name.startswith(_SERVER_VARIABLES)}
    own["SCCACHE_DIR"] = own.get("SCCACHE_DIR") or folder
    if cache.offline:
        own = local | {name: own[name] for name in _OF_A_FOLDER if name in own}
    with ExitStack() as stack:
        server = None
        if store is None or store.answers():
            server = stack.enter_context(_server(program, {**base, **own}, log))
            if server is None:
                output_lines = log.read_text(errors="replace").strip().splitlines()
                cause = next(iter(output_lines), f"no answer in {_START_LIMIT_S} s")[:300]
                cache.reporter.warn(
                    f"sccache did not start, so this machine's own cache is used: {cause}"
                )
        if server is None:
            server, store = stack.enter_context(_server(program, local, log)), None
        if server is None:
            cache.reporter.warn("sccache does not start here, so nothing is cached")
            yield use
            return
        is_distributed = "Disabled" not in _query(program, server.client, "--dist-status")
        use.variables = {**server.client, "KERNEL_WHEELS_SCCACHE": str(program)}
        use.variables |= {"KERNEL_WHEELS_REMOTE": "1"} if is_distributed else {}
        with _stopped_if_store_fails(program, server, store) as failure:
            yield use
        if failure.cause:
            cache.reporter.warn(
                f"sccache could not reach its store, and the build went on without both: "
                f"{failure.cause}"
            )
        _count(failure.statistics or _statistics(program, server.client), use, cache, failure)


@dataclass(frozen=True)
class _Server:
    client: dict[str, str]  # the variables that a client needs to reach it
    process: subprocess.Popen[bytes]

    def stop(self) -> None:
        """Steps then run their compilers themselves, also those that were waiting for it."""
        assert self.process.stdin
        self.process.stdin.close()


@dataclass
class _Failure:
    cause: str | None = None
    statistics: Mapping[str, Any] = field(default_factory=dict)  # up to then


@contextmanager
def _stopped_if_store_fails(
    program: Path, server: _Server, store: Store | None
) -> Iterator[_Failure]:
    """In each compiler run, sccache would retry for 40 s, or wait for ever for a write."""
    done, failure = threading.Event(), _Failure()
    why_down = store.watcher() if store else lambda: _why_down(_statistics(program, server.client))

    def watch() -> None:
        while not done.wait(_WATCH_S):
            if cause := why_down():
                failure.cause, failure.statistics = cause, _statistics(program, server.client)
                server.stop()
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield failure
    finally:
        done.set()
        watcher.join()


def _why_down(stats: Mapping[str, Any]) -> str | None:
    """For a store that only sccache can ask."""
    if stats.get("cache_timeouts"):
        return "a read timed out"
    # A store that never accepted a write is read-only, and still gives hits.
    has_stopped = stats.get("cache_writes") and stats.get("cache_write_errors")
    return "a write failed" if has_stopped else None


@contextmanager
def _server(program: Path, env: Mapping[str, str], log: Path) -> Iterator[_Server | None]:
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
                yield _Server(client, process)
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


def _count(stats: Mapping[str, Any], use: CacheUse, cache: Cache, failure: _Failure) -> None:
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
    if failure.cause:  # runs that were under way are in no count
        return
    if refused > 0:
        cache.reporter.warn(
            f"sccache could not cache {counted(refused, 'compiler run')}, most likely because of "
            "a flag that it does not support. The wheel is right, but other builds must compile "
            "those again."
        )
    if lost:
        cache.reporter.warn(f"sccache could not read or write its store {counted(lost, 'time')}")
    if lost_remotely:
        cache.reporter.warn(f"no worker took {counted(lost_remotely, 'job')}, which ran here")
