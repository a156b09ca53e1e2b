"""`add`, `plan`, `patch` and `bump` give the same result whatever the user's git settings."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from helpers import snapshot, write_files
from helpers.adding import SIMPLE
from helpers.bump import LINES
from helpers.git import Repository
from helpers.workspace import run_cli

URL = "https://forks.invalid/fork"  # an insteadOf rule leads it to a folder
SETTINGS = {
    "repositories": """
        safe.bareRepository=explicit init.defaultBranch=trunk init.defaultObjectFormat=sha256
        init.defaultRefFormat=reftable init.templateDir={home}/template core.hooksPath={home}/hooks
        core.logAllRefUpdates=always core.splitIndex=true feature.manyFiles=true
        clone.defaultRemoteName=theirs fetch.prune=true fetch.pruneTags=true fetch.fsckObjects=true
        fetch.writeCommitGraph=true submodule.recurse=true protocol.version=0 gc.auto=1
    """,
    "text": """
        core.autocrlf=true core.safecrlf=true core.quotePath=true core.abbrev=5 color.ui=always
        core.attributesFile={home}/git/attributes core.excludesFile={home}/ignore core.pager=false
        diff.noprefix=true diff.external=false diff.renames=false diff.context=0 diff.relative=true
        apply.whitespace=error apply.ignoreWhitespace=change merge.conflictStyle=zdiff3
        i18n.logOutputEncoding=UTF-16 log.showSignature=true format.pretty=oneline
        status.showUntrackedFiles=no status.branch=true commit.cleanup=strip
        tag.gpgSign=true gpg.program=false
    """,
}
VARIABLES = {
    "GIT_DIR": "{home}/none",
    "GIT_WORK_TREE": "{home}/none",
    "GIT_INDEX_FILE": "{home}/none/index",
    "GIT_OBJECT_DIRECTORY": "{home}/none",
    "GIT_QUARANTINE_PATH": "{home}/none",
    "GIT_NAMESPACE": "other",
    "GIT_CONFIG": "{home}/none",
    "GIT_DEFAULT_HASH": "sha256",
    "GIT_DEFAULT_REF_FORMAT": "reftable",
    "GIT_TEMPLATE_DIR": "{home}/template",
    "GIT_GLOB_PATHSPECS": "1",
    "GIT_ICASE_PATHSPECS": "1",
    "GIT_EXTERNAL_DIFF": "false",
    "GIT_DIFF_OPTS": "-u0",
    "GIT_TRACE": "/dev/stdout",
}


def configure(home, remote, settings):
    hook = "#!/bin/sh\nexit 1\n"
    hooks = ("hooks/post-checkout", "template/hooks/post-checkout")
    # A hook that checks refs must not see the tool's own repositories.
    own_refs = '#!/bin/sh\ncase "$PWD" in "$KERNEL_WHEELS_CACHE"/*) exit 1;; esac\n'
    files = dict.fromkeys(hooks, hook) | {"hooks/reference-transaction": own_refs}
    for name in files:
        (write_files(home, files) / name).chmod(0o755)
    write_files(home, {"git/attributes": "*.h text eol=crlf ident\n", "ignore": "*.swp\n"})
    pairs = [setting.format(home=home).split("=") for setting in settings.split()]
    pairs += [(f"url.{remote.path}.insteadOf", URL), ("user.name", "T"), ("user.email", "t@t")]
    for pair in pairs:
        subprocess.run(["git", "config", "--file", home / "config", *pair], check=True)
    return {"GIT_CONFIG_GLOBAL": str(home / "config")}


def patches_after_a_round_trip(folder, settings="", variables=()):
    """The test's own git commands run without the settings."""
    home, root = folder / "home", folder / "workspace"
    remote = Repository(folder / "remote", SIMPLE | {"csrc/é.h": LINES})
    Repository(root, {"README": ""})
    environment = configure(home, remote, settings) | {"KERNEL_WHEELS_CACHE": str(folder / "cache")}
    environment |= {name: value.format(home=home) for name, value in dict(variables).items()}

    def run(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            patch.setattr("build_tools._toolchains.conda.solve", lambda *_: {})  # a stand-in
            result = run_cli("-C", root, *arguments, "--json")
        assert result.code == 0, result.err + result.out
        return result.json

    run("add", "demo", "--git", URL, "--pin", "main", "--backend", "cpu", "--submodule")
    tree = Repository(Path(run("patch", "edit")["tree"]))
    tree.commit({"csrc/é.h": LINES + "int more; \n", "csrc/new.h": "$Id$\n"}, "More")
    if "excludesFile" in settings:
        write_files(tree.path, {"editor.swp": ""})
    run("patch", "save")
    Repository(root).commit()
    (remote.path / "csrc/é.h").rename(remote.path / "csrc/ü.h")
    new = remote.commit(message="Déplacé")
    report = run("bump", "--pin", "main", "--commit")
    assert [commit["subject"] for commit in report["commits"]] == ["Déplacé"]
    plan = run("plan", "demo")
    assert (plan["source"], plan["patches"][0]["status"]) == ({"commit": new}, "applied")
    return snapshot(root / "patches")


@pytest.fixture(scope="module")
def without_settings(tmp_path_factory):
    return patches_after_a_round_trip(tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize("kind", SETTINGS)
def test_configuration(tmp_path, without_settings, kind):
    assert patches_after_a_round_trip(tmp_path, SETTINGS[kind]) == without_settings


def test_variables_and_default_files(tmp_path, without_settings):
    variables = VARIABLES | {"XDG_CONFIG_HOME": "{home}"}
    assert patches_after_a_round_trip(tmp_path, variables=variables) == without_settings


def test_a_plain_file_server_is_a_usable_remote(tmp_path, server, workspace, empty_cache):
    """git's dumb HTTP protocol. The watchdog stops a fetch that starts fetches without end."""
    remote = Repository(tmp_path / "remote", SIMPLE)
    workspace.recipe(source={"git": f"http://{server.address}/fork", "commit": remote.head})
    new = remote.commit({"README": "new"})
    remote.git("update-server-info")
    pages = {f"/fork/{name}": data for name, data in snapshot(remote.path / ".git").items()}
    server.pages = pages | {"/fork/info/refs?service=git-upload-pack": pages["/fork/info/refs"]}
    command = [sys.executable, "-m", "build_tools", "-C", workspace.root, "bump", "--pin", "main"]
    with psutil.Popen([*command, "--json"], stdout=subprocess.PIPE, start_new_session=True) as run:
        while run.poll() is None:
            if len(run.children(recursive=True)) > 12:
                os.killpg(run.pid, signal.SIGKILL)
                pytest.fail("git kept starting processes")
            time.sleep(0.02)
        report = json.load(run.stdout)
    assert (report.get("new"), report.get("relation")) == (new, "newer"), report
