import gzip
import io
import os
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools import InputError
from build_tools._sources import index, tree
from build_tools._sources.archive import unpack
from build_tools._sources.store import TreeWriter

from helpers import snapshot
from helpers.server import make_sdist
from helpers.workspace import ANSWER, FORK

SDIST = make_sdist(FORK)


@pytest.fixture(autouse=True)
def only_our_index(server, empty_cache, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_RETRIES", "1")  # the first needs no wait
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server.address}/simple/")


def pin(workspace, sha256, version="1.0", **more):
    workspace.recipe(source={"pypi": "demo", "version": version, "sha256": sha256, **more})


def member(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def cached(cache):
    return [name for name in snapshot(cache) if not name.endswith((".lock", "CACHEDIR.TAG"))]


def test_archive_is_fetched_once_and_then_serves_offline(workspace, server):
    digest = server.publish(SDIST)
    pin(workspace, digest.upper())
    assert workspace.run("plan", "--offline").refused(1, "not in the cache")
    assert server.requests == []
    assert set(workspace.fetch().files) == set(FORK)
    server.requests.clear()
    pin(workspace, digest, only=["csrc/an*"])
    assert workspace.fetch(offline=True).files == ("csrc/answer.cpp",)
    assert server.requests == []


def test_the_hash_chooses_among_a_release_s_files(workspace, server):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr("include/a.h", "a")
        wheel.writestr("demo-1.0.dist-info/METADATA", "")
    server.publish(SDIST, state_hash=False)
    name = "demo-1.0-cp27-cp27m-win32.whl"
    pin(workspace, server.publish(buffer.getvalue(), name, state_hash=False))
    assert workspace.fetch().read("include/a.h") == b"a"


@pytest.mark.parametrize("state_hash", [True, False])
def test_wrong_hash_is_refused(workspace, server, empty_cache, state_hash):
    real = server.publish(SDIST, state_hash=state_hash)
    pin(workspace, "0" * 64)
    assert workspace.run("plan").refused(2 if state_hash else 1, real, "0" * 64)
    assert cached(empty_cache) == []


def test_download_cut_short_is_not_cached(workspace, server, empty_cache):
    pin(workspace, server.publish(SDIST))
    server.cut_short.add("/files/demo-1.0.tar.gz")
    assert workspace.run("plan").refused(1, "Nothing was cached")
    assert cached(empty_cache) == []
    server.cut_short.clear()
    assert workspace.fetch().read("csrc/answer.cpp") == ANSWER.encode()


@pytest.mark.parametrize("path", ["/simple/demo/", "/files/demo-1.0.tar.gz"])
@pytest.mark.parametrize("fault", [429, 500, 502, 503, 504, "reset", "cut"])
def test_a_temporary_failure_is_retried(workspace, server, path, fault):
    pin(workspace, server.publish(SDIST))
    server.faults[path] = [fault]
    assert workspace.fetch().read("csrc/answer.cpp") == ANSWER.encode()
    assert server.requests.count(path) == 2


def test_an_index_that_stays_down_is_not_taken_for_an_empty_one(workspace, server):
    pin(workspace, server.publish(SDIST))
    server.faults["/simple/demo/"] = [503] * 2
    assert workspace.run("plan").refused(1, "503", "try again")


def test_a_permanent_http_error_is_not_retried(workspace, server):
    pin(workspace, server.publish(SDIST))
    server.faults["/files/demo-1.0.tar.gz"] = [403]
    assert workspace.run("plan").refused(1, "403")


def test_a_proxy_is_used_unless_no_proxy_lists_the_host(workspace, server, monkeypatch):
    """The server is also the proxy: it is then asked for whole URLs."""
    pin(workspace, server.publish(SDIST))
    server.pages |= {f"http://{server.address}{path}": page for path, page in server.pages.items()}
    monkeypatch.setenv("http_proxy", server.address)
    for spared, start in (("", "http://"), ("127.0.0.1", "/")):
        monkeypatch.setenv("no_proxy", spared)
        server.requests.clear()
        assert index.list_files("demo")
        assert server.requests[0].startswith(start)


def test_missing_version_lists_the_available_ones(workspace, server):
    pin(workspace, server.publish(SDIST), version="2.0")
    assert workspace.run("plan").refused(1, "demo 2.0 was not found", "They have 1.0")


def test_pip_conf_with_a_token(workspace, server, tmp_path, monkeypatch, empty_cache):
    server.password = "s3cret"
    settings = f"[global]\r\nindex_url = http://user:s3cret@{server.address}/simple/\r\n"
    (tmp_path / "pip.conf").write_text(settings + "extra-index-url =\r\nfind-links =\r\n")
    for name in ("XDG_CONFIG_DIRS", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_INDEX_URL")
    digest = server.publish(SDIST)
    said = ""
    for version, code in (("3.0", 1), ("1.0", 0)):
        pin(workspace, digest, version)
        run = workspace.spawn("plan", "--json")
        said += "".join(run.communicate())
        assert run.returncode == code, said
    assert "s3cret" not in said
    assert not [name for name, data in snapshot(empty_cache).items() if b"s3cret" in data]


def test_find_links_without_an_index(workspace, server, tmp_path, monkeypatch):
    pin(workspace, server.publish(SDIST))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert workspace.run("plan").refused(1, "no-index")
    (tmp_path / "demo-1.0.tar.gz").write_bytes(SDIST)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert set(workspace.fetch().files) == set(FORK)
    assert server.requests == []


@pytest.mark.parametrize(
    ("members", "phrase"),
    [
        ([member("demo-1.0/../../escaped")], "leaves the tree"),
        ([member("/escaped")], "leaves the tree"),
        ([member("demo-1.0/l", tarfile.SYMTYPE, "../..")], "leaves the tree"),
        ([member("demo-1.0/l", tarfile.SYMTYPE, "/etc")], "leaves the tree"),
        ([member("demo-1.0/l", tarfile.LNKTYPE, "../escaped")], "leaves the tree"),
        (
            [
                member("demo-1.0/csrc/up", tarfile.SYMTYPE, ".."),
                member("demo-1.0/l", tarfile.SYMTYPE, "csrc/up/.."),
            ],
            "leaves the tree",
        ),
        (
            [member("demo-1.0/l", tarfile.SYMTYPE, "../../../.."), member("demo-1.0/l/escaped")],
            "both a folder and",
        ),
        ([member("demo-1.0/pipe", tarfile.FIFOTYPE)], "neither a file"),
    ],
)
def test_unsafe_member_is_refused(workspace, server, tmp_path, empty_cache, members, phrase):
    pin(workspace, server.publish(make_sdist(FORK, *members)))
    assert workspace.run("plan").refused(2, phrase)
    assert not list(tmp_path.rglob("escaped"))
    assert cached(empty_cache / "sources") == []


def test_links_inside_the_tree_work(workspace, server):
    soft = member("demo-1.0/csrc/soft.h", tarfile.SYMTYPE, "answer.cpp")
    hard = member("demo-1.0/hard.h", tarfile.LNKTYPE, "demo-1.0/csrc/answer.cpp")
    pin(workspace, server.publish(make_sdist(FORK, soft, hard)))
    fork = workspace.fetch()
    assert fork.read("csrc/soft.h") == fork.read("hard.h") == ANSWER.encode()


def test_oversized_member_is_refused_from_its_header(workspace, server):
    huge = member("demo-1.0/huge")
    huge.size = tree.MAX_BYTES + 1
    pin(workspace, server.publish(gzip.compress(huge.tobuf())))
    assert workspace.run("plan").refused(2, "limit of 4 GiB")


@pytest.mark.parametrize(("module", "limit"), [(tree, "MAX_FILES"), (index, "MAX_DOWNLOAD")])
def test_other_limits(workspace, server, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    pin(workspace, server.publish(SDIST))
    assert workspace.run("plan").refused(2, "the limit of")


@given(st.integers(0, len(SDIST) - 1), st.binary(max_size=4), st.booleans())
def test_garbled_archive_unpacks_or_is_refused(tmp_path_factory, position, junk, truncated):
    folder = tmp_path_factory.mktemp("garbled")
    rest = b"" if truncated else SDIST[position + len(junk) :]
    (folder / "archive").write_bytes(SDIST[:position] + junk + rest)
    writer = TreeWriter(folder / "tree", tree.Selection((), ()), "demo 1.0")
    try:
        unpack(folder / "archive", writer, "demo 1.0")
    except InputError as error:
        message = str(error)
    else:
        message = "demo 1.0"
    assert message.startswith("demo 1.0")
    assert {path.name for path in folder.iterdir()} <= {"archive", "tree"}
