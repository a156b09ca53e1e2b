"""Which commit or release `--pin` means, and which moves are refused."""

import hashlib
import itertools
import subprocess

import pytest

from helpers import snapshot
from helpers.git import Repository, git_daemon
from helpers.server import make_sdist
from helpers.workspace import FORK, run_cli


def pin_of(pinned):
    return pinned.workspace.load().source.commit


def test_every_spelling_gives_the_full_id(pinned):
    remote, new = pinned.remote, pinned.remote.commit()
    remote.git("tag", "light")
    remote.git("tag", "-a", "heavy", "-m", "a tag object")
    remote.git("update-ref", "refs/pull/7/head", new)
    tag_id = remote.git("rev-parse", "heavy").strip()
    spellings = [new, new[:8], new.upper(), f" {new}\n", "light", "heavy", tag_id, "main"]
    for pin in (*spellings, "origin/main", "refs/heads/main", "pull/7/head", "HEAD", "latest"):
        assert pinned.bump("--dry-run", pin=pin)["new"] == new, pin
    assert pinned.bump(pin="heavy")["written"] == [
        "kernels/demo/kernel.toml",
        "kernels/demo/kernel.lock",
    ]
    assert pin_of(pinned) == new


def test_latest_follows_the_recipe_s_branch(pinned):
    pinned.remote.git("switch", "--quiet", "-c", "ours")
    ours = pinned.remote.commit(message="ours")
    pinned.remote.git("switch", "--quiet", "main")
    pinned.remote.commit(message="theirs")
    pinned.workspace.recipe(
        source={"git": str(pinned.remote.path), "commit": pinned.old, "branch": "ours"}
    )
    assert pinned.bump(pin="latest")["new"] == ours


def test_an_ambiguous_short_id_is_refused(pinned):
    tree, seen = pinned.remote.git("rev-parse", "HEAD^{tree}").strip(), {}
    for number in itertools.count():
        person = "T <t@example.org> 0 +0000"
        body = (
            f"tree {tree}\nparent {pinned.old}\nauthor {person}\ncommitter {person}\n\n{number}\n"
        )
        prefix = hashlib.sha1(f"commit {len(body)}\0{body}".encode()).hexdigest()[:4]
        if seen.setdefault(prefix, body) != body:
            break
    for branch, text in (("one", body), ("two", seen[prefix])):
        command = ["git", "-C", pinned.remote.path, "hash-object", "-w", "-t", "commit", "--stdin"]
        made = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        pinned.remote.git("branch", branch, made.stdout.strip())
    assert pinned.refuses(["--pin", prefix], 2, "ambiguous", made.stdout.strip())


def test_a_name_that_is_both_a_tag_and_a_branch_is_refused(pinned):
    pinned.remote.git("tag", "v2")
    pinned.remote.git("branch", "v2", pinned.remote.commit())
    assert pinned.refuses(["--pin", "v2"], 2, "refs/tags/v2, refs/heads/v2")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--pin", "mian"], "Did you mean 'main'?"),
        (["--pin", "deadbeef"], "no branch or tag"),
        (["--pin=--upload-pack=x"], "is not a commit"),
        (["--pin", ""], "is not a commit"),
        (["--pin", "main", "--git=--upload-pack=x"], "not a repository's URL"),
        ([], "give --pin"),
        (["--pin", "main", "--json", "--markdown"], "cannot be used together"),
        (["--pin", "main", "--dry-run", "--commit"], "cannot be used together"),
        (["--pin", "main", "--commit"], "not in a git repository"),
        (["--pin", "main", "--wheel-version", "new"], "not a version"),
        (["--check", "--commit"], "does not go with --check"),
        (["--continue"], "has stopped at a conflict"),
    ],
)
def test_bad_input(pinned, options, words):
    assert pinned.refuses(options, 2, words)


def test_the_name_is_needed_only_among_several(pinned):
    pinned.workspace.write({"kernels/other/kernel.toml": pinned.workspace.recipe_path.read_text()})
    assert pinned.refuses(["--pin", "main"], 2, "demo, other")
    assert pinned.run("other", "--pin", "main").code == 0


def test_the_same_pin_changes_nothing(pinned):
    before = pinned.state()
    assert "Nothing to change." in pinned.run("--pin", "latest").out
    assert pinned.state() == before


def test_an_ancestor_needs_its_flag(pinned):
    first = pinned.old
    pinned.pin({"a": ""})
    assert pinned.refuses(
        ["--pin", first, "--allow-unrelated"], 2, "by 1 commit", "--allow-downgrade"
    )
    report = pinned.bump("--allow-downgrade", pin=first)
    assert ([c["id"] for c in report["dropped_commits"]], pin_of(pinned)) == ([pinned.old], first)


def test_unrelated_history_needs_its_flag(pinned):
    pinned.remote.git("checkout", "--quiet", "--orphan", "other")
    other = pinned.remote.commit(message="a fresh start")
    assert pinned.refuses(["--pin", "other"], 2, "shares no history", "--allow-unrelated")
    assert pinned.bump("--allow-unrelated", pin="other")["new"] == pin_of(pinned) == other


def test_a_diverged_branch_lists_the_commits_that_are_lost(pinned):
    pinned.remote.git("branch", "next")
    pinned.pin({"fix": ""})
    pinned.remote.git("switch", "--quiet", "next")
    pinned.remote.commit({"feature": ""})
    report = pinned.bump(pin="next")
    assert (report["relation"], report["dropped_commits"][0]["id"]) == ("diverged", pinned.old)


def force_push(pinned):
    pinned.remote.git("commit", "--quiet", "--amend", "-m", "rewritten")
    pinned.remote.git("reflog", "expire", "--expire=now", "--all")
    pinned.remote.git("gc", "--quiet", "--prune=now")


def test_a_commit_that_only_the_cache_has_cannot_be_pinned(pinned):
    lost = pinned.remote.commit({"a": ""})
    pinned.bump("--dry-run")
    force_push(pinned)
    assert pinned.refuses(["--pin", lost], 2, "no branch or tag")


def test_bump_works_if_the_old_pin_is_lost_everywhere(pinned, empty_cache):
    pinned.pin({"a": ""})
    force_push(pinned)
    assert pinned.refuses(["--pin", "main"], 2, "force-pushed", "--allow-unrelated")
    assert pinned.bump("--allow-unrelated")["new"] == pin_of(pinned)


def test_check_says_how_far_behind_and_fails_once_the_remote_loses_the_pin(pinned, tmp_path):
    with git_daemon(tmp_path) as url:
        pinned.remote.git("config", "uploadpack.allowFilter", "true")
        pinned.pin({"a": ""}, source={"git": f"{url}/remote"})
        pinned.workspace.write(
            {
                "kernels/local/kernel.toml": pinned.workspace.recipe_path.read_text().replace(
                    f'git = "{url}/remote"\ncommit = "{pinned.old}"', 'path = "."'
                )
            }
        )
        pinned.workspace.fetch()
        assert pinned.run("--check", "--json").json["recipes"][0]["status"] == "current"
        latest = [pinned.remote.commit(message=str(n)) for n in range(3)][-1]
        run = pinned.run("--check", "--json")
        demo, local = run.json["recipes"]
        assert (run.code, demo["behind"], demo["latest"], demo["on_remote"]) == (0, 3, latest, True)
        assert local["status"] == "unpinned"
        assert pinned.bump("demo", "--dry-run")["new"] == latest

        pinned.remote.git("reset", "--quiet", "--hard", pinned.old)
        force_push(pinned)
        run = pinned.run("--check")
        assert (run.code, run.out.split("\n")[1].split()[3]) == (1, "gone")
    assert pinned.workspace.fetch().pin == {"commit": pinned.old}
    for options in ([], ["--offline"]):
        run = pinned.run("demo", "--check", "--json", *options)
        assert (run.code, run.json["recipes"][0]["status"]) == (1, "unchecked")


def test_offline_uses_what_was_last_fetched(pinned, tmp_path):
    with git_daemon(tmp_path) as url:
        pinned.pin(source={"git": f"{url}/remote"})
        new = pinned.remote.commit({"a": ""})
        assert pinned.refuses(["--pin", "main", "--offline"], 1, "not in the cache")
        pinned.bump("--dry-run")
    assert pinned.bump("--offline")["new"] == new


def test_git_moves_to_another_remote(pinned, tmp_path, monkeypatch):
    pinned.remote.git("clone", "--quiet", ".", tmp_path / "fork")
    ahead = Repository(tmp_path / "fork").commit({"a": ""})
    monkeypatch.chdir(tmp_path)
    assert pinned.run("--git", "fork").code == 0
    source = pinned.workspace.load().source
    assert (source.git, source.commit) == ("../../../fork", pinned.old)
    assert pinned.bump()["new"] == ahead


def test_a_token_is_used_but_never_stored(pinned, tmp_path, empty_cache, monkeypatch):
    url = "https://user:s3cret@example.org/remote"
    settings = {"COUNT": "1", "KEY_0": f"url.{pinned.remote.path}.insteadOf", "VALUE_0": url}
    for name, value in settings.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    pinned.remote.commit({"a": ""})
    run = pinned.run("--pin", "main", "--git", url, "--json")
    assert pinned.workspace.load().source.git == "https://example.org/remote"
    kept = [*pinned.state().values(), *snapshot(empty_cache).values(), (run.out + run.err).encode()]
    assert [text for text in kept if b"s3cret" in text] == []


@pytest.fixture
def released(pinned, server, monkeypatch, empty_cache):
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server.address}/simple")
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"):
        monkeypatch.delenv(name, raising=False)
    moved = {name.replace("csrc/", "src/"): text for name, text in FORK.items()}
    pinned.hashes = {
        version: server.publish(
            make_sdist(files | {"v": version}), f"demo-{version}.tar.gz", stated
        )
        for version, files, stated in (
            ("0.9", FORK, True),
            ("1.0", FORK, True),
            ("1.1", FORK, True),
            ("1.10", moved, False),
            ("2.0rc1", moved, True),
        )
    }
    pinned.workspace.recipe(
        source={"pypi": "demo", "version": "1.0", "sha256": pinned.hashes["1.0"]}
    )
    return pinned


def test_latest_release_is_the_newest_final_one(released):
    report = released.bump(pin="latest")
    assert (report["old"], report["new"], report["releases"]) == ("1.0", "1.10", ["1.10", "1.1"])
    recipe = released.workspace.load()
    assert (recipe.source.sha256, recipe.wheel.version) == (released.hashes["1.10"], "1.10")
    assert released.units() == ["src/answer.cpp", "src/api.cpp"]


def test_releases_that_cannot_be_pinned(released):
    assert released.refuses(["--pin", "3"], 2, "has no release 3", "1.10")
    assert released.refuses(["--pin", "main"], 2, "--git")
    assert released.refuses(["--pin", "v0.9"], 2, "--allow-downgrade")


def test_check_of_a_release(released, server):
    [check] = released.run("--check", "--json").json["recipes"]
    assert (check["status"], check["behind"], check["latest"]) == ("behind", 2, "1.10")
    server.pages["/simple/demo/"] = server.pages["/simple/demo/"].replace(b"demo-1.0.", b"x-1.0.")
    assert released.run("--check", "--json").json["recipes"][0]["status"] == "gone"


def test_git_moves_an_archive_to_a_fork(released):
    path = released.workspace.recipe_path
    path.write_text(path.read_text().replace('pypi = "demo"', 'pypi = "demo" # where from'))
    new = released.move("csrc", "kernels")
    report = released.bump("--git", str(released.remote.path))
    assert (report["old"], report["new"]) == ("1.0", new)
    assert f'git = "{released.remote.path}" # where from\ncommit = "{new}"\n\n' in path.read_text()
    assert released.units() == ["kernels/answer.cpp", "kernels/api.cpp"]


def test_a_folder_has_no_pin_but_can_move_to_git(workspace, tmp_path):
    assert workspace.run("bump", "--pin", "main").refused(2, "--git")
    remote = Repository(tmp_path / "remote", FORK)
    assert run_cli("-C", workspace.root, "bump", "--pin", "main", "--git", remote.path).code == 0
    assert workspace.plan()["source"] == {"commit": remote.head}
