import pytest

from build_tools._sources.git_remote import submodule_url

from helpers import snapshot
from helpers.git import Repository, git_daemon
from helpers.workspace import ANSWER, FORK

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def upstream(tmp_path):
    return Repository(tmp_path / "remotes/fork", FORK)


@pytest.fixture
def nested(tmp_path, upstream):
    """fork -> third/cutlass -> tools, each named by a relative URL."""
    tools = Repository(tmp_path / "remotes/tools", {"tool.h": "tool"})
    cutlass = Repository(tmp_path / "remotes/cutlass", {"config.h": "old\n"})
    cutlass.add_submodule(tools, "tools", "../tools")
    upstream.add_submodule(cutlass, "third/cutlass", "../cutlass")
    return {"third/cutlass": cutlass.head, "third/cutlass/tools": tools.head}


def pin(workspace, url, commit, **more):
    workspace.recipe(source={"git": str(url), "commit": commit, **more})


def test_the_commit_is_taken_not_the_checkout(workspace, upstream):
    pin(workspace, "../../../remotes/fork", upstream.head)
    upstream.commit({"csrc/later.cpp": ""})
    (upstream.path / "csrc/answer.cpp").write_text("uncommitted")
    tree = workspace.fetch()
    assert set(tree.files) == set(FORK)
    assert tree.read("csrc/answer.cpp") == ANSWER.encode()


def test_attributes_cannot_change_the_files(workspace, upstream):
    attributes = "*.cpp export-ignore eol=crlf\nv.h export-subst\n"
    pin(
        workspace,
        upstream.path,
        upstream.commit({".gitattributes": attributes, "v.h": "$Format:%H$"}),
    )
    tree = workspace.fetch()
    assert (tree.read("csrc/answer.cpp"), tree.read("v.h")) == (ANSWER.encode(), b"$Format:%H$")


def test_remote_with_nested_submodules_then_offline(workspace, upstream, nested):
    with git_daemon(upstream.path.parent) as base:
        pin(workspace, f"{base}/fork", upstream.head)
        assert workspace.run("plan", "--offline").refused(1, "not in the cache")
        assert workspace.plan()["nested"] == nested
    assert workspace.fetch(offline=True).read("third/cutlass/tools/tool.h") == b"tool"
    pin(workspace, f"{base}/fork", upstream.head, exclude=["LICENSE"])
    assert "LICENSE" not in workspace.fetch(offline=True).files


def test_server_that_hands_out_only_branches(workspace, upstream, monkeypatch):
    wanted = upstream.commit({"wanted.h": ""})
    upstream.commit({"wanted.h": None})
    for name, value in {"COUNT": "1", "KEY_0": "protocol.version", "VALUE_0": "0"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    with git_daemon(upstream.path.parent) as base:
        pin(workspace, f"{base}/fork", upstream.head)
        assert "wanted.h" not in workspace.fetch().files
        pin(workspace, f"{base}/fork", wanted)
        assert "wanted.h" in workspace.fetch().files


def test_bare_repository_by_file_url(workspace, upstream, tmp_path):
    upstream.git("clone", "--quiet", "--bare", ".", tmp_path / "bare.git")
    pin(workspace, (tmp_path / "bare.git").as_uri(), upstream.head)
    assert set(workspace.fetch(offline=True).files) == set(FORK)


def test_empty_nested_submodule_is_fetched(workspace, upstream, nested, tmp_path):
    upstream.git("clone", "--quiet", ".", tmp_path / "remotes/clone")
    pin(workspace, tmp_path / "remotes/clone", upstream.head)
    assert workspace.fetch().read("third/cutlass/config.h") == b"old\n"


def test_clone_resolves_relative_submodules_against_its_origin(
    workspace, upstream, nested, tmp_path
):
    upstream.git("clone", "--quiet", ".", tmp_path / "elsewhere/clone")
    pin(workspace, tmp_path / "elsewhere/clone", upstream.head)
    assert workspace.fetch().nested == nested


def test_unreachable_submodule_is_named_and_can_be_excluded(workspace, upstream, nested, tmp_path):
    (tmp_path / "remotes/tools").rename(tmp_path / "gone")
    pin(workspace, upstream.path, upstream.head)
    assert workspace.run("plan").refused(1, "third/cutlass/tools", "source.exclude")
    pin(workspace, upstream.path, upstream.head, exclude=["third/cutlass/tools"])
    assert list(workspace.plan()["nested"]) == ["third/cutlass"]


def test_remote_cannot_pull_in_a_local_repository(workspace, upstream, tmp_path):
    upstream.add_submodule(Repository(tmp_path / "private", {"key": "x"}), "third")
    with git_daemon(upstream.path.parent) as base:
        pin(workspace, f"{base}/fork", upstream.head)
        assert workspace.run("plan").refused(2, "may not name the local path")


def test_patch_made_inside_a_nested_submodule_applies(workspace, upstream, nested):
    pin(workspace, upstream.path, upstream.head)
    diff = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-{1}\n+{2}\n"
    workspace.patch(diff.format("config.h", "old", "new"), "1.patch")
    workspace.patch(diff.format("third/cutlass/config.h", "new", "newer"), "2.patch")
    details = [patch["detail"] for patch in workspace.plan()["patches"]]
    assert details == ["changed third/cutlass/config.h"] * 2


def test_missing_commit_and_missing_repository(workspace, upstream, tmp_path, empty_cache):
    pin(workspace, upstream.path, "1" * 40)
    assert workspace.run("plan").refused(2, "has no commit")
    pin(workspace, tmp_path / "nowhere", upstream.head)
    assert workspace.run("plan").refused(1, "cannot fetch", "nowhere")
    assert not snapshot(empty_cache / "sources").keys() - {
        p.name for p in empty_cache.rglob("*.lock")
    }


def test_link_out_of_the_tree_is_refused(workspace, upstream):
    (upstream.path / "escape").symlink_to("../outside")
    pin(workspace, upstream.path, upstream.commit())
    assert workspace.run("plan").refused(2, "escape -> ../outside leaves the tree")


def test_lfs_pointer_is_reported(workspace, upstream):
    pin(workspace, upstream.path, upstream.commit({"k.co": "version https://git-lfs.example/v1\n"}))
    assert "k.co is a Git LFS pointer" in workspace.run("plan").err


def test_token_in_the_url_is_used_but_never_kept(workspace, upstream, server, empty_cache):
    upstream.git("update-server-info")
    pages = {f"/fork/{name}": data for name, data in snapshot(upstream.path / ".git").items()}
    server.pages = pages | {"/fork/info/refs?service=git-upload-pack": pages["/fork/info/refs"]}
    server.password = "s3cret"
    pin(workspace, f"http://user:wr0ng@{server.address}/fork", upstream.head)
    refused = workspace.run("plan", "--json")
    assert refused.refused(1, "***@")
    assert "wr0ng" not in refused.err + refused.out
    pin(workspace, f"http://user:s3cret@{server.address}/fork", upstream.head)
    result = workspace.run("plan", "--json")
    assert result.code == 0, result.err
    assert "s3cret" not in result.out + result.err
    assert not [name for name, data in snapshot(empty_cache).items() if b"s3cret" in data]


def test_concurrent_runs_share_one_cache_entry(workspace, upstream, nested, empty_cache):
    with git_daemon(upstream.path.parent) as base:
        pin(workspace, f"{base}/fork", upstream.head)
        runs = [workspace.spawn("plan", "--json") for _ in range(4)]
        outputs = [run.communicate() for run in runs]
    assert [run.returncode for run in runs] == [0] * 4
    assert len({out for out, _ in outputs}) == 1
    assert sum(err.count("fetching") for _, err in outputs) == 3  # one for each repository


def test_entry_left_by_a_killed_run_is_made_again(workspace, upstream, empty_cache):
    pin(workspace, upstream.path, upstream.head)
    root = workspace.fetch().root
    (root.parent / ".complete").unlink()
    (root / "csrc/answer.cpp").write_text("half")
    assert workspace.fetch().read("csrc/answer.cpp") == ANSWER.encode()


def test_repository_variables_of_a_hook_are_ignored(workspace, upstream, tmp_path, monkeypatch):
    pin(workspace, upstream.path, upstream.head)
    monkeypatch.setenv("GIT_DIR", str(Repository(tmp_path / "other", {}).path / ".git"))
    assert set(workspace.fetch().files) == set(FORK)


@pytest.mark.parametrize(
    ("parent", "expected"),
    [
        ("https://example.org/team/fork.git", "https://example.org/team/cutlass.git"),
        ("https://example.org/team/fork/", "https://example.org/team/cutlass.git"),
        ("git@example.org:team/fork.git", "git@example.org:team/cutlass.git"),
        ("/srv/fork", "/srv/cutlass.git"),
    ],
)
def test_relative_submodule_urls(parent, expected):
    assert submodule_url("../cutlass.git", parent) == expected


class TestGitlink:
    @pytest.fixture
    def project(self, workspace, upstream):
        project = Repository(workspace.root, {})
        project.add_submodule(upstream, "kernels/demo/upstream")
        workspace.recipe(source={"git": str(upstream.path), "submodule": True})
        return project

    def test_gitlink_is_the_pin(self, workspace, upstream, project):
        pinned = upstream.head
        upstream.commit({"csrc/later.cpp": ""})
        assert workspace.plan()["source"] == {"commit": pinned}

    def test_uninitialised_submodule_is_fetched_from_its_url(self, workspace, project):
        project.git("submodule", "deinit", "--force", "--all")
        assert set(workspace.fetch().files) == set(FORK)
        assert not any((workspace.folder / "upstream").iterdir())

    def test_commit_that_is_only_in_the_checkout(self, workspace, project):
        Repository(workspace.folder / "upstream").commit({"unpushed.h": ""})
        project.git("add", "kernels/demo/upstream")
        assert "unpushed.h" in workspace.fetch().files

    def test_edits_in_the_checkout_are_not_built_silently(self, workspace, project):
        workspace.write({"kernels/demo/upstream/csrc/answer.cpp": "edited"})
        assert "differs from its pin" in workspace.run("plan").err
        assert workspace.fetch().read("csrc/answer.cpp") == ANSWER.encode()

    def test_commit_must_agree_with_the_gitlink(self, workspace, upstream, project):
        old = upstream.head
        pin(workspace, upstream.path, upstream.commit(), submodule=True)
        assert workspace.run("plan").refused(2, old, upstream.head, "git add")

    def test_missing_gitlink_gives_the_command(self, workspace, upstream):
        pin(workspace, upstream.path, upstream.head, submodule=True)
        assert workspace.run("plan").refused(2, "cannot read the workspace's index")
        Repository(workspace.root, {})
        assert workspace.run("plan").refused(2, "git submodule add")
