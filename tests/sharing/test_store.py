"""Entries in each kind of store, and how the store is found."""

import json
import os
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import build_tools
from build_tools._sharing.settings import find_location
from build_tools._sharing.store import Entry, entry_key, open_store
from build_tools._toolchains import unlocked

from helpers.redis import Redis
from helpers.stores import Warnings, set_variables

KEY = entry_key("a key")
LARGE = Entry({"a": 1}, {"noise": random.Random(0).randbytes(5 << 19), "empty": b""})


def opened():
    reporter = Warnings()
    return open_store(build_tools.Options().open_cache(reporter)), reporter.warnings


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SCCACHE_DIR", str(tmp_path))
    return tmp_path / "kernel-wheels"


@settings(max_examples=20)
@given(
    st.lists(st.text()),
    st.dictionaries(st.text(), st.binary()),
    st.integers(0),
    st.integers(1, 255),
)
def test_an_entry_comes_back_whole_or_not_at_all(folder, about, files, place, flipped):
    store, warnings = opened()
    store.put({KEY: lambda: Entry(about, files)})
    assert (list(store.get([KEY])), warnings) == ([(KEY, Entry(about, files))], [])
    content = bytearray((path := folder / KEY[:2] / KEY).read_bytes())
    content[place % len(content)] ^= flipped
    path.write_bytes(content)
    assert list(store.get([KEY])) in ([], [(KEY, Entry(about, files))])  # it may hit the count


def test_pieces_that_are_damaged_misplaced_or_evicted(folder):
    store, warnings = opened()
    store.put({KEY: lambda: LARGE})
    assert dict(store.get([KEY])) == {KEY: LARGE}
    other = KEY[:-1] + "x"
    (folder / KEY[:2] / other).write_bytes((folder / KEY[:2] / KEY).read_bytes())
    [piece] = folder.glob("*/*-2")
    assert list(store.get([other])) == []
    piece.write_bytes(b"")
    assert list(store.get([KEY])) == []
    piece.unlink()
    assert list(store.get([KEY])) == []
    reasons = [warning.rpartition(": ")[2] for warning in warnings]
    assert reasons == ["it was made from other inputs", "it is damaged"]


def test_a_read_only_folder_gets_nothing(folder, monkeypatch):
    monkeypatch.setenv("SCCACHE_LOCAL_RW_MODE", "READ_ONLY")
    opened()[0].put({KEY: lambda: LARGE})
    assert not folder.exists()


@pytest.mark.parametrize("way", ["variables", "url", "toml", "json"])
def test_redis_settings_mean_what_they_mean_to_sccache(tmp_path, monkeypatch, way):
    """sccache writes a key as it starts. Ours must be in the same place, and expire as well."""
    password = "p%40ssword"
    with Redis(tmp_path) as redis:
        redis.command(f"ACL SETUSER builder on >{password} ~* +@all")
        table = {"endpoint": f"redis://127.0.0.1:{redis.port}", "username": "builder", "db": 3}
        table |= {"password": password, "key_prefix": "team/", "expiration": 500}
        variables = {f"SCCACHE_REDIS_{key.upper()}": value for key, value in table.items()}
        if way == "url":
            url = f"redis://builder:{password}@127.0.0.1:{redis.port}/?db=3"
            variables = {"SCCACHE_REDIS": url, "SCCACHE_REDIS_KEY_PREFIX": "team"}
            variables["SCCACHE_REDIS_TTL"] = 500
        elif way != "variables":
            lines = (f"{key} = {json.dumps(value)}" for key, value in table.items())
            text = "\n".join(["[cache.redis]", *lines])
            variables = {"SCCACHE_CONF": tmp_path / f"config.{way}", "SCCACHE_DIR": tmp_path / "no"}
            variables["SCCACHE_CONF"].write_text(
                text if way == "toml" else json.dumps({"cache": {"redis": table}})
            )
        set_variables(monkeypatch, variables)
        store, warnings = opened()
        store.put({KEY: lambda: Entry(1)})
        assert (dict(store.get([KEY])), warnings) == ({KEY: Entry(1)}, [])
        sccache = unlocked.find_sccache(build_tools.Options().open_cache(Warnings()), True)
        environment = {**os.environ, "SCCACHE_SERVER_UDS": f"\\x00kernel-wheels-{redis.port}"}
        for action in ("--start-server", "--stop-server"):
            subprocess.run([sccache, action], env=environment, check=True, capture_output=True)
        databases = redis.command("INFO keyspace").split()[3:]
        assert [line.partition(",avg")[0] for line in databases] == ["db3:keys=2,expires=2"]
        names = "return #redis.call('KEYS', 'team/*')"
        assert redis.command(f"EVAL \"redis.call('SELECT', 3) {names}\" 0") == ":2"


@pytest.mark.parametrize(
    ("variables", "offline", "kind"),
    [
        ({}, False, None),
        ({"DIR": "d"}, False, "folder"),
        ({"DIR": "d", "REDIS": "redis://127.0.0.1"}, False, "redis"),
        ({"DIR": "d", "REDIS": "redis://127.0.0.1"}, True, "folder"),
        ({"BUCKET": "b", "REDIS": "redis://127.0.0.1"}, False, "s3"),
        ({"DIR": "d", "GHA_ENABLED": "on"}, False, None),
        ({"DIR": "d", "GHA_ENABLED": "off"}, False, "folder"),
    ],
)
def test_which_store_is_chosen(variables, offline, kind):
    environment = {f"SCCACHE_{name}": value for name, value in variables.items()}
    location = find_location({**environment, "SCCACHE_CONF": os.devnull}, offline)
    assert (location and location.kind) == kind


def test_an_unclear_address_is_a_warning_without_the_password(monkeypatch):
    monkeypatch.setenv("SCCACHE_REDIS", "redis://user:hidden/word@127.0.0.1:1")
    store, [warning] = opened()
    assert (store, "cannot be used" in warning, "hidden" in warning) == (None, True, False)
