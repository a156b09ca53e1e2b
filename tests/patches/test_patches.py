import difflib
import subprocess
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import build_tools

from helpers import snapshot, write_files
from helpers.git import Repository
from helpers.workspace import ANSWER, FORK

FILE = "csrc/answer.cpp"
CHANGED = ANSWER.replace("42", "43")


def unified(old, new, path=FILE):
    lines = (old.splitlines(keepends=True), new.splitlines(keepends=True))
    return "".join(difflib.unified_diff(*lines, f"a/{path}", f"b/{path}"))


DIFF = unified(ANSWER, CHANGED)


def patched(workspace):
    tree, results = build_tools.apply_patches(workspace.load(), workspace.fetch())
    return tree, [result.status for result in results]


def made_by(tool, folder):
    repository = Repository(folder, FORK)
    write_files(folder, {f"{FILE}.orig": ANSWER, FILE: CHANGED})
    if tool.startswith("git diff"):
        return repository.git(*tool.split()[1:])
    if tool == "git format-patch":
        repository.commit({f"{FILE}.orig": None}, "Answer better\n\ndiff is small\n--- really")
        return repository.git("format-patch", "-1", "--stdout")
    write_files(folder, {f"old/{FILE}": ANSWER, f"new/{FILE}": CHANGED})
    return subprocess.run(tool.split(), cwd=folder, capture_output=True, text=True).stdout


SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    "tool",
    [
        "git diff",
        "git diff --no-prefix",
        "git format-patch",
        f"diff -u {FILE}.orig {FILE}",
        "diff -ru old new",
    ],
)
def test_patch_from_any_tool_applies_to_a_copy(workspace, tmp_path, tool, saved_as):
    workspace.patch(SAVED_AS[saved_as](made_by(tool, tmp_path / "scratch")))
    before = snapshot(workspace.root)
    tree, statuses = patched(workspace)
    assert (statuses, tree.read(FILE)) == (["applied"], CHANGED.encode())
    assert snapshot(workspace.root) == before


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_file_with_crlf_keeps_it(workspace, line_end):
    workspace.write_fork({FILE: ANSWER.replace("\n", "\r\n")})
    workspace.patch(DIFF.replace("\n", line_end))
    assert patched(workspace)[0].read(FILE) == CHANGED.replace("\n", "\r\n").encode()


def test_scratch_folder_inside_another_repository(workspace, tmp_path, monkeypatch):
    workspace.patch(made_by("git diff", tmp_path / "scratch"))
    outer = Repository(tmp_path / "outer", {"tmp/keep": ""})
    monkeypatch.setattr(tempfile, "tempdir", str(outer.path / "tmp"))
    monkeypatch.chdir(outer.path / "tmp")
    assert patched(workspace)[0].read(FILE) == CHANGED.encode()


def test_patch_adds_renames_and_deletes(workspace, tmp_path):
    repository = Repository(tmp_path / "scratch", FORK)
    repository.commit({FILE: None, "csrc/mövéd it.cpp": ANSWER, "LICENSE": None, "x.bin": b"\0\1"})
    workspace.patch(repository.git("format-patch", "-1", "--stdout"))
    tree, _ = patched(workspace)
    assert set(tree.files) ^ set(FORK) == {FILE, "csrc/mövéd it.cpp", "LICENSE", "x.bin"}
    assert tree.read("x.bin") == b"\0\1"
    assert "csrc/mövéd it.cpp" in [unit["source"] for unit in workspace.plan()["units"]]


def test_series_goes_in_name_order(workspace):
    workspace.patch(unified(CHANGED, CHANGED.replace("43", "44")), "0002-b.patch")
    workspace.patch(DIFF, "0001-a.patch")
    tree, statuses = patched(workspace)
    assert statuses == ["applied", "applied"]
    assert b"44" in tree.read(FILE)


@pytest.mark.parametrize(
    ("upstream", "status", "code"),
    [
        ({FILE: "// Moved down.\n\n" + ANSWER + "// Trailer.\n"}, "conflict", 1),
        ({FILE: CHANGED}, "upstreamed", 0),
        ({FILE: None}, "target-gone", 1),
        ({FILE: ANSWER.replace("The answer", "An answer")}, "conflict", 1),
    ],
)
def test_each_patch_status_is_reported(workspace, upstream, status, code):
    workspace.patch(DIFF)
    workspace.write_fork(upstream)
    result = workspace.run("plan", "--json")
    assert (result.json["patches"][0]["status"], result.code) == (status, code)
    if code:
        assert workspace.run("build").refused(1, f"0001-change.patch: {status}", FILE)
        assert (workspace.wheels, workspace.lock_path.exists()) == ([], False)


def test_hunk_may_have_moved_but_similar_code_is_not_patched(workspace):
    block = "a\nb\nc\n{}\nd\ne\nf\n"
    workspace.patch(
        unified("top\n" + block.format("old") + "end\n", "top\n" + block.format("new") + "end\n")
    )
    workspace.write_fork({FILE: "more\ntop\n" + block.format("old") + "end\n"})
    assert patched(workspace)[1] == ["applied"]
    workspace.write_fork({FILE: "top\n" + block.format("new") + block.format("old")})
    assert patched(workspace)[1] == ["upstreamed"]


def test_patch_of_a_left_out_unit_has_no_effect(workspace):
    units = [{"sources": ["csrc/api.cpp"]}, {"sources": [FILE], "feature": "extra"}]
    workspace.recipe(units=units, features={"extra": {}})
    workspace.patch(DIFF)
    assert workspace.plan()["patches"][0]["status"] == "no-effect"
    assert workspace.plan("--feature", "extra")["patches"][0]["status"] == "applied"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (f"Apply-If: {FILE} contains return 42", "applied"),
        (f"Apply-If: {FILE} contains return 7", "not-needed"),
        (f"apply-unless: {FILE} contains return 42", "not-needed"),
        ("Apply-Unless: csrc/new.h exists", "applied"),
        ("Apply-If: LICENSE exists\nApply-If: csrc/new.h exists", "not-needed"),
    ],
)
def test_conditions(workspace, headers, status):
    workspace.patch(f"Why.\n\n{headers}\n\n{DIFF}".replace("\n", "\r\n"))
    tree, statuses = patched(workspace)
    assert statuses == [status]
    assert (b"43" in tree.read(FILE)) == (status == "applied")


def test_apply_in_moves_the_diff_and_its_conditions(workspace):
    diff = unified(ANSWER, CHANGED, "answer.cpp")
    workspace.patch(f"Apply-In: csrc\nApply-If: api.cpp exists\n{diff}")
    assert patched(workspace)[0].read(FILE) == CHANGED.encode()


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "contains no diff"),
        (DIFF[:-12], "not a valid diff"),
        (f"Apply-Unles: x exists\n{DIFF}", "Did you mean 'Apply-Unless'"),
        (f"Apply-If: version < 4\n{DIFF}", "PATH contains TEXT"),
        (f"Apply-In: ..\n{DIFF}", "leaves the fork"),
        ("--- /dev/null\n+++ b/../escaped\n@@ -0,0 +1 @@\n+x\n", "leaves the fork"),
    ],
)
def test_bad_patch(workspace, text, phrase):
    workspace.patch(text)
    assert workspace.run("plan").refused(2, "0001-change.patch", phrase)


@pytest.mark.parametrize(
    "path",
    [
        "demo/0001-fix",
        "demo/fix.patch.txt",
        "demo/.fix.patch",
        "demo/extras/fix.patch",
        "demo/series",
        "Demo/fix.patch",
        "fix.patch",
    ],
)
def test_misnamed_patch_gets_a_warning(workspace, path):
    workspace.write({f"patches/{path}": DIFF})
    assert f"patches/{path} is not applied" in workspace.run("plan").err


def test_retired_shared_and_other_recipes_patches_get_no_warning(workspace):
    names = ("demo/retired/old.patch", "demo/.gitkeep", "other/own.patch", "shared/fix.patch")
    workspace.write({f"patches/{name}": DIFF for name in names} | {"kernels/other/kernel.toml": ""})
    (workspace.root / "patches/demo/fix.patch").symlink_to("../shared/fix.patch")
    assert workspace.run("plan").err == ""
    assert patched(workspace)[1] == ["applied"]


def test_diff_and_patch_files_form_one_series(workspace):
    workspace.patch(DIFF, "1.DIFF")
    workspace.patch(unified(CHANGED, ANSWER.replace("42", "44")), "2.patch")
    workspace.patch(unified(ANSWER.replace("42", "44"), ANSWER.replace("42", "45")), "3.diff")
    tree, statuses = patched(workspace)
    assert (statuses, b"45" in tree.read(FILE)) == (["applied"] * 3, True)


def test_a_condition_may_name_a_folder(workspace):
    for header, status in (("Apply-If", "applied"), ("Apply-Unless", "not-needed")):
        workspace.patch(f"{header}: csrc/ exists\n\n{DIFF}")
        assert patched(workspace)[1] == [status]
    workspace.patch(f"Apply-If: csrc contains answer\n\n{DIFF}")
    assert workspace.run("plan").refused(2, "0001-change.patch", "csrc is a folder")


@pytest.mark.parametrize("rest", ["+int more;\n", "Binary files a/k.co and b/k.co differ\n"])
def test_no_part_of_a_patch_is_dropped(workspace, rest):
    workspace.patch(DIFF + rest)
    assert workspace.run("plan").refused(2, f"line {DIFF.count(chr(10)) + 1} ")


@pytest.mark.parametrize("setting", ["diff.noprefix", "diff.mnemonicPrefix"])
@pytest.mark.parametrize("path", ["new/file.h", "b/file.h"])
def test_a_new_file_lands_where_git_saw_it(workspace, tmp_path, setting, path):
    repository = Repository(tmp_path / "clone", FORK)
    write_files(repository.path, {path: "new\n"})
    repository.git("add", "--all")
    workspace.patch(repository.git("-c", f"{setting}=true", "diff", "--cached"))
    assert set(patched(workspace)[0].files) == {*FORK, path}


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- x\n", "++ y\n", "@@ z\n"]), min_size=1)


@settings(max_examples=40)
@given(LINES, LINES, st.sampled_from(["\n", "\r\n"]))
def test_any_edit_is_reproduced_exactly(workspace, old, new, line_end):
    old, new = "".join(old), "".join([*new, "new\n"])
    workspace.write_fork({FILE: old.replace("\n", line_end)})
    workspace.patch(unified(old, new))
    assert patched(workspace)[0].read(FILE) == new.replace("\n", line_end).encode()


@settings(max_examples=60)
@given(st.integers(0, len(DIFF)), st.integers(0, 8), st.binary(max_size=4))
def test_any_damage_gets_a_status_or_a_refusal(workspace, start, length, junk):
    workspace.patch(DIFF.encode()[:start] + junk + DIFF.encode()[start + length :])
    result = workspace.run("plan")
    assert "0001-change.patch" in result.out + result.err
