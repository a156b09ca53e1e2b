"""The status of each patch after a bump, and resolving a conflict."""

from pathlib import Path

import pytest

from helpers.bump import LINES, statuses
from helpers.git import Repository

NAME, FILE = "0001-change.patch", "csrc/lines.h"


def edited(*changes, text=LINES):
    for number, value in changes:
        text = text.replace(f"return {number};", f"return {value};")
    return text


@pytest.fixture
def patched(pinned):
    pinned.pin({FILE: LINES})
    pinned.patch({FILE: edited((10, "PATCH"))}, message="Why it is so\n\n")
    pinned.patch_path = pinned.workspace.root / "patches/demo" / NAME
    pinned.saved = pinned.patch_path.read_bytes()
    return pinned


def test_applied_keeps_its_bytes(patched):
    patched.patch_path.write_bytes(saved := patched.saved.replace(b"\n", b"\r\n"))
    patched.remote.commit({FILE: "// a new first line\n" + edited((25, "UP"))})
    assert statuses(patched.bump()) == {NAME: "applied"}
    assert patched.patch_path.read_bytes() == saved


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_rebased_by_merging_where_its_context_changed_and_its_file_moved(patched, line_end):
    upstream = edited((12, "UP")).replace("\n", line_end)
    patched.move("csrc", "src", files={"src/lines.h": upstream})
    assert statuses(patched.bump()) == {NAME: "rebased"}
    assert patched.built("src/lines.h") == edited((10, "PATCH"), text=upstream)
    assert patched.patch_path.read_text().startswith("Why it is so\n\ndiff --git a/src/lines.h")


@pytest.mark.parametrize(
    ("status", "upstream"),
    [("upstreamed", edited((10, "PATCH"), (12, "UP"))), ("target-gone", None)],
)
def test_an_obsolete_patch_is_retired_unchanged_and_reported(patched, status, upstream):
    patched.workspace.patch("an earlier one", f"retired/{NAME}")
    patched.remote.commit({FILE: upstream})
    out = patched.run("--pin", "main").out
    assert f"{NAME}: {status}: " in out
    assert "is retired to patches/demo/retired/" in out
    kept = sorted(path.read_bytes() for path in patched.patch_path.parent.rglob("*.patch"))
    assert kept == [patched.saved, b"an earlier one"]
    assert patched.workspace.plan()["patches"] == []


def test_not_needed_stays_and_its_headers_follow(patched):
    headers = "Apply-In: csrc\nApply-Unless: lines.h contains FIXED\n"
    patched.workspace.patch(headers.encode() + patched.saved.replace(b"/csrc/", b"/"))
    patched.move("csrc", "src", files={"src/lines.h": edited((10, "FIXED"))})
    assert statuses(patched.bump()) == {NAME: "not-needed"}
    assert patched.patch_path.read_text().startswith(headers.replace("csrc", "src"))
    assert statuses(patched.workspace.plan()) == {NAME: "not-needed"}


def test_a_file_that_a_patch_adds_goes_with_its_folder(pinned):
    pinned.patch({"csrc/ours.cpp": "int ours;\n", "csrc/table.bin": b"\0\1\xff"})
    pinned.move("csrc", "src")
    assert statuses(pinned.bump()) == {NAME: "rebased"}
    assert pinned.units() == ["src/answer.cpp", "src/api.cpp", "src/ours.cpp"]


def test_a_patch_made_inside_a_nested_submodule_is_merged_there(pinned, tmp_path):
    nested = Repository(tmp_path / "cutlass", {"config.h": LINES})
    pinned.remote.add_submodule(nested, "cutlass")
    pinned.pin()
    nested.commit({"config.h": edited((10, "PATCH"))})
    pinned.workspace.patch(nested.git("format-patch", "-1", "--stdout"))
    nested.commit({"config.h": edited((12, "UP"))})
    pinned.remote.git("-C", "cutlass", "pull", "--quiet")
    pinned.remote.commit()
    assert statuses(pinned.bump()) == {NAME: "rebased"}
    assert pinned.built("cutlass/config.h") == edited((10, "PATCH"), (12, "UP"))


def test_code_that_moved_within_its_file_is_found(patched):
    lines = LINES.splitlines(keepends=True)
    patched.remote.commit({FILE: "".join(lines[14:] + lines[:14])})
    assert statuses(patched.bump()) == {NAME: "applied"}


def test_similar_code_elsewhere_is_not_patched(pinned):
    twice = LINES + "// again\n" + LINES
    pinned.pin({FILE: twice})
    pinned.patch({FILE: twice.replace("return 10;", "return PATCH;", 1)})
    pinned.remote.commit({FILE: twice.replace("return 10;", "return UP;", 1)})
    assert statuses(pinned.bump("--dry-run", code=1)) == {NAME: "conflict"}


def test_a_patch_with_one_of_two_files_gone_is_a_conflict(pinned):
    pinned.pin({FILE: LINES, "csrc/gone.h": "int gone;\n"})
    pinned.patch({FILE: edited((10, "PATCH")), "csrc/gone.h": "long gone;\n"})
    pinned.remote.commit({"csrc/gone.h": None})
    assert pinned.bump(code=1)["patches"][0]["detail"] == "csrc/gone.h is gone"
    assert statuses(pinned.run("--continue", "--json").json) == {NAME: "rebased"}


@pytest.fixture
def stopped(patched):
    patched.new = patched.remote.commit({FILE: edited((10, "UP"), (20, "UP"))})
    before = patched.state()
    report = patched.bump(code=1)
    assert (statuses(report), patched.state()) == ({NAME: "conflict"}, before)
    patched.tree = Path(report["scratch_tree"])
    return patched


def test_continue_finishes_after_a_conflict_is_resolved(stopped):
    assert "<<<<<<< new pin" in (stopped.tree / FILE).read_text()
    assert stopped.refuses(["--continue"], 1, "still has conflict markers")
    (stopped.tree / FILE).write_text(resolved := edited((10, "UP + PATCH"), (20, "UP")))
    stopped.remote.commit(message="the branch moves on meanwhile")
    assert stopped.refuses(["--pin", "main"], 2, "--continue", "--abort")

    report = stopped.run("--continue", "--json").json

    assert (report["new"], statuses(report)) == (stopped.new, {NAME: "rebased"})
    assert stopped.built(FILE) == resolved
    assert stopped.patch_path.read_text().startswith("Why it is so\n")
    assert not stopped.tree.exists()


def test_conflicts_are_resolved_one_after_another(patched):
    patched.patch({FILE: edited((20, "SECOND"))}, "0002-second.patch")
    patched.remote.commit({FILE: edited((10, "UP"), (20, "UP"))})
    tree = Path(patched.bump("--wheel-version", "2", code=1)["scratch_tree"])
    Repository(tree).commit({FILE: edited((10, "BOTH"), (20, "UP"))})
    run = patched.run("--continue", "--json")
    assert (run.code, list(statuses(run.json).values())) == (1, ["rebased", "conflict"])
    (tree / FILE).write_text(final := edited((10, "BOTH"), (20, "AGAIN")))
    assert patched.run("--continue").code == 0
    assert (patched.built(FILE), patched.workspace.load().wheel.version) == (final, "2")


def test_keeping_the_upstream_side_retires_the_patch(stopped):
    Repository(stopped.tree).git("checkout", "--", ".")
    assert stopped.run("--continue", "--json").json["patches"][0]["action"] == "retired"


def test_deleting_the_patch_also_lets_the_bump_finish(stopped):
    stopped.patch_path.unlink()
    assert stopped.run("--continue", "--json").json["new"] == stopped.new


def test_abort_and_a_dry_run_leave_no_tree(stopped):
    assert stopped.run("--abort", "--json").json["aborted"]
    assert stopped.bump("--dry-run", code=1)["scratch_tree"] is None
    assert not stopped.tree.exists()


def test_continue_refuses_once_the_pin_has_moved(stopped):
    (stopped.tree / FILE).write_text(edited((10, "BOTH")))
    stopped.pin()
    assert stopped.refuses(["--continue"], 2, "--abort")
