"""sccache-dist on loopback: a scheduler and two workers.

KERNEL_WHEELS_TEST_SCCACHE_DIST names a folder with `sccache` and `sccache-dist`. Workers need root
and bubblewrap.
"""

import json
import os
import shutil
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomlkit

import build_tools

from helpers import REPOSITORY
from helpers.redis import free_port, wait_for_port

PROGRAMS = Path(os.environ.get("KERNEL_WHEELS_TEST_SCCACHE_DIST", "/absent"))
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        not (PROGRAMS.is_dir() and os.geteuid() == 0 and shutil.which("bwrap")),
        reason="not run: it needs sccache-dist, root and bubblewrap",
    ),
]
TOKEN = {"type": "token", "token": "for this test"}


@pytest.fixture
def workers(tmp_path, monkeypatch):
    def start(role, port, **settings):
        path = tmp_path / f"{port}.toml"
        path.write_text(tomlkit.dumps({"public_addr": f"127.0.0.1:{port}", **settings}))
        command = [PROGRAMS / "sccache-dist", role, "--config", path]
        env = {"SCCACHE_NO_DAEMON": "1", "SCCACHE_LOG": "info"}
        log = stack.enter_context(path.with_suffix(".log").open("w"))
        process = stack.enter_context(subprocess.Popen(command, env=env, stderr=log))
        stack.callback(process.kill)
        wait_for_port(port)
        return process

    with ExitStack() as stack:
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        start("scheduler", port, client_auth=TOKEN, server_auth=TOKEN)
        started = []
        for home in (tmp_path / "one", tmp_path / "two"):
            home.mkdir()
            builder = {
                "type": "overlay",
                "build_dir": f"{home}/build",
                "bwrap_path": shutil.which("bwrap"),
            }
            own = {"cache_dir": f"{home}/toolchains", "builder": builder}
            started.append(
                start("server", free_port(), scheduler_url=url, scheduler_auth=TOKEN, **own)
            )
        status = urllib.request.Request(
            f"{url}/api/v1/scheduler/status", headers={"Accept": "application/json"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + 60
        while json.load(direct.open(status))["num_servers"] < 2:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        client = {"scheduler_url": url, "auth": TOKEN, "cache_dir": str(tmp_path / "client")}
        (tmp_path / "client.toml").write_text(tomlkit.dumps({"dist": client}))
        monkeypatch.setenv("SCCACHE_CONF", str(tmp_path / "client.toml"))
        monkeypatch.setenv("KERNEL_WHEELS_SCCACHE", str(PROGRAMS / "sccache"))
        yield started


def test_workers_compile_the_same_wheel_and_the_build_survives_losing_them(
    workers, tmp_path, monkeypatch
):
    def build(name):
        monkeypatch.setenv("SCCACHE_DIR", str(tmp_path / f"objects-{name}"))
        for part in ("kernels", "examples"):
            shutil.copytree(REPOSITORY / part, tmp_path / name / part)
        recipe = build_tools.load_recipe("example_cuda", tmp_path / name)
        return build_tools.build(recipe, build_tools.Options(arch="90a", reuse="objects"), jobs=4)

    spread = build("spread")
    print(spread.compile_cache)
    assert spread.compile_cache["remote"] > 10
    for worker in workers:
        worker.kill()
    alone = build("alone")
    assert (alone.compile_cache["remote"], alone.sha256) == (0, spread.sha256)
