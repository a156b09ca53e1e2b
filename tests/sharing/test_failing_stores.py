"""Real servers behind a proxy that fails. Each build must finish, with the right wheel.

No test measures time. A build that waited for such a store would never end, or would have sent it
a request for each unit.
"""

import re
from types import SimpleNamespace

import pytest

import build_tools
from build_tools._sharing.store import open_store

from helpers import wheels
from helpers.redis import Redis
from helpers.stores import Machine, Minio, Proxy, Warnings, set_variables

pytestmark = pytest.mark.full

UNITS = 16
MOMENTS = {  # the first request that fails
    "start": rb"",
    "first step": rb"(?s)(GET|HEAD).*[0-9a-f]/[0-9a-f]/[0-9a-f]/[0-9a-f]{64}",
    "first write": rb"(?s)(SET|PUT).*[0-9a-f]/[0-9a-f]/[0-9a-f]/[0-9a-f]{64}",
    "upload": rb"(?s)(SET|PUT).*kernel-wheels/",
}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """It has compiled the bridge."""
    machine = Machine(tmp_path_factory.mktemp("machine"))
    with pytest.MonkeyPatch.context() as patch:
        wheels.skip_optimizing_the_bridge(patch)
        machine.built()
        yield machine


@pytest.fixture(params=[Redis, Minio])
def store(request, tmp_path, monkeypatch):
    with request.param(tmp_path) as server, Proxy(server.port) as proxy:
        set_variables(monkeypatch, server.variables(proxy.port))
        yield SimpleNamespace(server=server, proxy=proxy)


def build_new_units(machine, tmp_path):
    """Returns the warnings."""
    code = f'const char* NAME = "{tmp_path.name}";'
    machine.write_fork({f"csrc/u{n}.cpp": code.replace("NAME", f"u{n}") for n in range(UNITS)})
    reporter, options = Warnings(), build_tools.Options(cache=machine.cache)
    result = build_tools.build(machine.load(), options, jobs=1, reporter=reporter)
    assert len(result.timings.steps) == UNITS
    assert wheels.Wheel(result.wheel).python("import demo; print(demo.answer())") == "42"
    return reporter.warnings


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("fault", ["dies", "hangs", "slow"])
def test_a_store_that_fails(machine, store, tmp_path, fault, moment):
    proxy, since = store.proxy, []

    def on_request(data):
        if not since and re.search(MOMENTS[moment], data[:300]):
            since.append(len(proxy.requests))
            proxy.hangs, proxy.delay_s = fault == "hangs", 3 * (fault == "slow")
            if fault == "dies":
                proxy.die()

    proxy.on_request = on_request
    warnings = build_new_units(machine, tmp_path)
    assert 1 <= len(warnings) <= 2, warnings
    assert re.search("has failed|could not reach|does not take", "".join(warnings))
    # Redis's client opens one connection after another while it waits.
    later = [data for data in proxy.requests[since[0] :] if b"SETINFO" not in data]
    assert len(later) < 2 * UNITS


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_store_that_takes_no_writes_still_gives_hits(machine, store, tmp_path, fault):
    assert build_new_units(machine, tmp_path) == []
    if isinstance(store.server, Redis):
        command = "CONFIG SET maxmemory 1" if fault == "full" else "ACL SETUSER default -@write"
        assert store.server.command(command) == "+OK"
    else:
        store.proxy.refuses_uploads = 507 if fault == "full" else 403
    second = Machine(tmp_path / "second", like=machine)
    second.write_fork({"csrc/u0.cpp": "int edited;"})
    assert len(second.built()["timings"]["steps"]) == 1
    assert second.last.err.count("does not take this build's results") == 1


def test_one_lost_connection_is_no_failure(store):
    def drop_once(data):
        if b"kernel-wheels/" in data and not dropped:
            dropped.append(store.proxy.die(keeps_listening=True))

    dropped, reporter = [], Warnings()
    store.proxy.on_request = drop_once
    assert open_store(build_tools.Options().open_cache(reporter)).answers()
    assert (len(dropped), reporter.warnings) == (1, [])


def test_a_folder_that_cannot_be_used(machine, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCCACHE_DIR", str(tmp_path / "file/store"))
    [warning] = build_new_units(machine, tmp_path)
    assert "this machine's own cache is used: [Errno 20] Not a directory" in warning
