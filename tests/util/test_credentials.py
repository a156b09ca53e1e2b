"""No part of a password or token is printed or stored, whatever characters it has."""

import logging
import os
import socket
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools import FetchError
from build_tools._util.credentials import checked_url, redact, without_credentials

from helpers import snapshot
from helpers.server import make_sdist
from helpers.workspace import FORK, run_cli

ODD = "/?#@: '\"\\%[]&=+é"
SEPARATORS = st.lists(st.text(ODD, min_size=1, max_size=2), max_size=3)
PASSWORDS = SEPARATORS.map(lambda parts: "s3cret" + "".join(f"{part}s3cret" for part in parts))


@given(PASSWORDS)
def test_a_password_is_passed_on_whole_or_refused(password):
    url = f"https://user:{password}@example.org:8443/fork"
    assert "s3cret" not in redact(f"cannot use {url!r}, sorry")
    try:
        checked = checked_url(url)
    except ValueError:
        assert set(password) & set("/?#")
        return
    parts = urlsplit(checked)
    assert (parts.hostname, parts.port, unquote(parts.password)) == ("example.org", 8443, password)
    assert without_credentials(checked) == "https://example.org:8443/fork"
    assert checked_url(checked) == checked


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/team@site/fork.git",
        "http://localhost:8080/fork@v1",
        "ssh://git@example.org:22/fork",
        "git@example.org:team/fork",
        "http://[::1]:80/fork",
        "file:///forks/a@b.c",
    ],
)
def test_a_url_without_a_secret_is_left_alone(url):
    assert checked_url(url) == without_credentials(url) == url
    assert redact(f"{url} failed; ask a@example.org") == f"{url} failed; ask a@example.org"


@pytest.fixture
def closed(monkeypatch, empty_cache):
    """A closed port on loopback, to which every connection goes however a URL is misread."""
    for name in [n for n in os.environ if n.startswith("PIP_") or n.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{address}/simple")
        monkeypatch.setenv("http_proxy", f"http://{address}")
        yield address


@pytest.mark.parametrize("odd", ["/", "#", "@", " '", "@localhost/"])
@pytest.mark.parametrize(
    "place",
    ["recipe", "add", "bump", "stray", "insteadOf", "PIP_INDEX_URL", "PIP_FIND_LINKS", "pip.conf"],
)
def test_an_error_shows_no_part_of_the_password(
    workspace, closed, tmp_path, monkeypatch, place, odd
):
    url = f"http://localhost:s3cret{odd}s3cret@{closed}/fork"
    git, pypi = {"git": f"http://{closed}/fork", "commit": "1" * 40}, {"pypi": "demo"}
    source = pypi | {"version": "1.0", "sha256": "1" * 64} if "pip" in place.lower() else git
    workspace.recipe(source=source | ({"git": url} if place == "recipe" else {}))
    command = {
        "add": ["add", "new", "--git", url, "--pin", "main"],
        "bump": ["bump", "--git", url],
        "stray": ["plan", "demo", url],
    }.get(place, ["plan", "demo"])
    if place == "insteadOf":
        (tmp_path / "config").write_text(f'[url "{url}"]\ninsteadOf = {git["git"]}\n')
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    elif place == "pip.conf":
        (tmp_path / "config").write_text(f"index-url = {url}\n")  # its section is missing
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "config"))
    elif place.startswith("PIP_"):
        monkeypatch.setenv(place, url)
    result = run_cli("-C", workspace.root, *command, "--json", "-v")
    assert result.code in (1, 2)
    assert "s3cret" not in (result.out + result.err).lower()
    assert not [name for name, data in snapshot(tmp_path / "cache").items() if b"s3cret" in data]


@pytest.mark.parametrize("kind", ["git", "pypi"])
def test_the_password_of_a_proxy_is_not_shown(workspace, closed, monkeypatch, kind):
    pins = {
        "git": {"git": f"http://{closed}/fork", "commit": "1" * 40},
        "pypi": {"pypi": "demo", "version": "1.0", "sha256": "1" * 64},
    }
    workspace.recipe(source=pins[kind])
    monkeypatch.setenv("http_proxy", f"localhost:s3cret/s3cret@{closed}")
    result = workspace.run("plan", "-v")
    assert result.refused(1 if kind == "git" else 2, "http_proxy", "%2F")
    assert "s3cret" not in result.err


def test_an_odd_password_reaches_the_index(workspace, closed, server, monkeypatch, caplog):
    server.password = "s3cret@ '%s3cret"
    digest = server.publish(make_sdist(FORK))
    monkeypatch.delenv("http_proxy")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://user:{server.password}@{server.address}/simple/")
    workspace.recipe(source={"pypi": "demo", "version": "1.0", "sha256": digest})
    with caplog.at_level(logging.DEBUG, "build_tools"):
        assert set(workspace.fetch().files) == set(FORK)
    assert "HTTP GET" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("kind", ["git", "pypi"])
def test_the_log_of_an_api_user_has_no_credentials(workspace, closed, monkeypatch, caplog, kind):
    url = f"http://user:s3cret@{closed}/fork?token=s3cret"
    pins = {
        "git": {"git": url, "commit": "1" * 40},
        "pypi": {"pypi": "demo", "version": "1.0", "sha256": "1" * 64},
    }
    workspace.recipe(source=pins[kind])
    monkeypatch.setenv("PIP_INDEX_URL", url)
    monkeypatch.setenv("http_proxy", f"http://user:s3cret@{closed}")
    with caplog.at_level(logging.DEBUG, "build_tools"), pytest.raises(FetchError):
        workspace.fetch()
    records = [vars(record) for record in caplog.records if record.name == "build_tools"]
    assert f"***@{closed}" in str(records)
    assert "s3cret" not in str(records)


def test_a_warning_from_a_library_hides_a_token(workspace, closed, server, monkeypatch):
    monkeypatch.delenv("http_proxy")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server.address}/t/s3cret/simple/")
    workspace.recipe(source={"pypi": "demo", "version": "1.0", "sha256": "1" * 64})
    said = "".join(workspace.spawn("plan", "--json", "-v").communicate())
    assert "404" in said
    assert "s3cret" not in said
