"""`patch edit`, `patch save` and `patch check`."""

import subprocess
from pathlib import Path

import pytest

import build_tools

from helpers import snapshot
from helpers.bump import LINES, statuses
from helpers.git import Repository
from helpers.released import has_released_keys
from helpers.workspace import ANSWER, run_cli

FIRST, SECOND = "0001-first.patch", "0002-second.patch"


def patch(pinned, *arguments):
    return run_cli("-C", pinned.workspace.root, "patch", *arguments)


def save(pinned):
    run = patch(pinned, "save", "--json")
    assert run.code == 0, run.err
    return {item["name"]: item["action"] for item in run.json["patches"]}


@pytest.fixture
def tree(pinned):
    attributes = {".gitattributes": "*.h text eol=crlf\n", ".gitignore": "*.co\n"}
    pinned.pin({"csrc/lines.h": LINES})
    pinned.remote.commit({"csrc/lines.h": LINES + "int first;\n"}, "First\n\nWhy.")
    pinned.workspace.patch(
        pinned.remote.git("format-patch", "-1", "--stdout").replace("\n", "\r\n"), FIRST
    )
    pinned.remote.git("reset", "--quiet", "--hard", "HEAD~")
    pinned.patch({"csrc/answer.cpp": ANSWER.replace("42", "43")}, SECOND)
    pinned.pin(attributes)
    pinned.as_repository()
    return Repository(Path(patch(pinned, "edit").out.strip()))


def test_the_tree_has_a_commit_for_each_patch_and_saves_unchanged(pinned, tree):
    assert tree.git("log", "--format=%s", "pin..") == "second\nFirst\n"
    assert (tree.path / "csrc/lines.h").read_bytes() == (LINES + "int first;\n").encode()
    assert save(pinned) == {FIRST: "unchanged", SECOND: "unchanged"}
    assert pinned.repository.git("status", "--porcelain") == ""


def test_amending_and_adding(pinned, tree):
    (tree.path / "csrc/answer.cpp").write_text(ANSWER.replace("42", "44"))
    assert patch(pinned, "save").refused(2, "uncommitted changes to csrc/answer.cpp")
    tree.git("commit", "--quiet", "-a", "--amend", "--no-edit")
    tree.commit({"csrc/new.cpp": "int fresh;\n", "LICENSE": None, "a.co": ""}, "Add a $(unit)/../x")
    assert "git ignores a.co" in patch(pinned, "save").err
    third = "0003-add-a-unit-x.patch"
    assert save(pinned) == dict.fromkeys([FIRST, SECOND, third], "unchanged")
    assert "44" in pinned.built("csrc/answer.cpp")
    assert "csrc/new.cpp" in pinned.units()


def test_reordering_renumbers_and_dropping_retires(pinned, tree):
    second, first = tree.git("rev-list", "pin..").split()
    tree.git("reset", "--quiet", "--hard", "pin")
    tree.git("cherry-pick", second, first)
    assert save(pinned) == {"0001-second.patch": "renamed", "0002-first.patch": "renamed"}
    tree.git("reset", "--quiet", "--hard", "HEAD~")
    assert save(pinned) == {"0001-second.patch": "unchanged", "0002-first.patch": "retired"}
    saved = sorted(snapshot(pinned.workspace.root / "patches/demo"))
    assert saved == ["0001-second.patch", "retired/0002-first.patch"]


def test_a_skipped_patch_survives_as_an_empty_commit(pinned):
    pinned.patch({"csrc/answer.cpp": ""}, message="Old\n\nApply-If: nothing.h exists\n\n")
    run = patch(pinned, "edit")
    assert "Its commit is empty" in run.err
    assert save(pinned) == {"0001-change.patch": "unchanged"}
    Repository(Path(run.out.strip())).commit({"a": "1"}, "New\n\nApply-If: nothing.h exists")
    assert patch(pinned, "save").refused(2, "not-needed")


def test_neither_the_edits_nor_the_patch_files_are_overwritten(pinned, tree):
    mine = tree.commit({"mine.h": "int mine;\n"})
    assert patch(pinned, "edit").code == 0
    (pinned.workspace.root / "patches/demo" / SECOND).unlink()
    assert patch(pinned, "save").refused(2, "have changed since")
    assert patch(pinned, "edit").refused(2, "unsaved work", "--discard")
    assert tree.head == mine
    assert patch(pinned, "edit", "--discard").code == 0
    assert save(pinned) == {FIRST: "unchanged"}


def test_changes_that_a_patch_cannot_express_are_refused(pinned, tree):
    (tree.path / "link").symlink_to("LICENSE")
    tree.commit()
    assert patch(pinned, "save").refused(2, "link is a symlink")
    tree.git("reset", "--quiet", "--hard", "pin")
    subprocess.run(["git", "-C", tree.path, "tag", "-d", "pin"], check=True, capture_output=True)
    assert patch(pinned, "save").refused(2, "has no tag")


def test_save_needs_an_edit(pinned):
    assert patch(pinned, "save").refused(2, "patch edit demo")


def test_check_names_the_patches_that_do_nothing_for_the_selected_archs(pinned):
    def guarded(condition, value):
        return f"#if {condition}\nint value = {value};\n#endif\n"

    headers = {
        "b300.h": "__CUDA_ARCH__ == 1030",
        "host.h": "!defined(__CUDA_ARCH__)",
        "unread.h": 1,
    }
    files = {f"csrc/{name}": guarded(condition, 1) for name, condition in headers.items()}
    files["csrc/kernel.cu"] = '#include "b300.h"\n#define HOST "host.h"\n#include HOST\n'
    library = {"backend": "cuda", "archs": ["100a"]}
    pinned.pin(files, library=library, units=[{"sources": ["csrc/*.cu"]}])
    shipped = Path(__file__).parents[3] / "kernels/example_cuda/kernel.lock"
    pinned.workspace.lock_path.write_bytes(shipped.read_bytes())  # spares solving a toolchain
    for name, condition in headers.items():
        pinned.patch({f"csrc/{name}": guarded(condition, 2)}, f"{name}.patch")
    pinned.patch({"demo/__init__.py": ""}, "python.patch")
    before = pinned.state()

    run = patch(pinned, "check", "--json")
    assert (run.code, list(statuses(run.json).values())) == (
        1,
        ["no-effect", "applied", "applied", "no-effect"],
    )
    assert "not checked" in run.json["patches"][2]["detail"]
    assert has_released_keys("compiling", "patch check", run.json)
    out = patch(pinned, "check", "--arch", "100a,103a").out
    assert "b300.h.patch: applied: it changes csrc/kernel.cu for sm_103a" in out
    assert pinned.state() == before


def test_check_covers_a_patch_that_a_later_one_builds_on(pinned):
    commented = ANSWER.replace("The answer", "An answer")
    pinned.patch({"csrc/answer.cpp": commented}, FIRST)
    pinned.remote.commit({"csrc/answer.cpp": commented})
    pinned.patch({"csrc/answer.cpp": commented.replace("42", "43")}, SECOND)
    assert statuses(patch(pinned, "check", "--json").json) == {
        FIRST: "no-effect",
        SECOND: "applied",
    }


def test_file_modes_survive_saving_editing_and_a_bump(pinned, tree):
    for name in ("demo/tool.sh", "csrc/lines.h"):
        with (tree.path / name).open("a") as file:
            file.write("// more\n")
        (tree.path / name).chmod(0o755)
    tree.commit(message="Modes")
    assert save(pinned)["0003-modes.patch"] == "added"
    patch(pinned, "edit", "--discard")
    assert tree.git("diff", "--summary", "HEAD~").count("100755") == 2
    pinned.move("csrc/lines.h", "csrc/moved.h")
    assert statuses(pinned.bump())["0003-modes.patch"] == "rebased"
    workspace = pinned.workspace
    patched, _ = build_tools.apply_patches(workspace.load(), workspace.fetch())
    assert patched.executables == {"demo/tool.sh", "csrc/moved.h"}


def test_a_diff_file_keeps_its_ending_through_every_command(pinned):
    pinned.pin({"csrc/lines.h": LINES})
    pinned.patch({"csrc/lines.h": LINES + "int first;\n"}, "0001-first.diff")
    tree = Repository(Path(patch(pinned, "edit").out.strip()))
    (tree.path / "csrc/lines.h").write_text(LINES + "int other;\n")
    tree.git("commit", "--quiet", "-a", "--amend", "--no-edit")
    assert save(pinned) == {"0001-first.diff": "changed"}
    pinned.move("csrc/lines.h", "csrc/moved.h")
    assert statuses(pinned.bump()) == {"0001-first.diff": "rebased"}
    pinned.remote.commit({"csrc/moved.h": LINES + "int other;\n"})
    assert statuses(pinned.bump()) == {"0001-first.diff": "upstreamed"}
    assert list(snapshot(pinned.workspace.root / "patches/demo")) == ["retired/0001-first.diff"]
