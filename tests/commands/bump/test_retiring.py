"""A patch is retired only on proof, and no file is written through a link."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._patches.proof import Text, edits

from helpers.bump import LINES, own_text, statuses

NAME, FILE = "0001-change.patch", "csrc/mean.h"
BUG, FIX = "int mean = total / count;", "int mean = count ? total / count : 0;"
GUARD = "check(count);\n  "


def function(name, line, step=1):
    return (
        f"int {name}(int total, int count) {{\n  int low = 0;\n  int high = 100;\n"
        f"  int step = {step};\n  {line}\n  mean = mean < low ? low : mean;\n"
        "  mean = mean > high ? high : mean;\n  return mean * step;\n}\n"
    )


@pytest.mark.parametrize("fixed", [FIX, GUARD + BUG, ""], ids=["replace", "add", "delete"])
@pytest.mark.parametrize(
    "upstream",
    [
        lambda fixed: {FILE: function("rows", BUG, 2) + function("columns", fixed)},
        lambda fixed: {FILE: function("columns", fixed) + function("rows", BUG, 2)},
        lambda fixed: {FILE: function("columns", fixed) + "int rows(int t, int c) { return t/c; }"},
        lambda fixed: {FILE: function("columns", fixed), "csrc/b.h": function("rows", BUG)},
        lambda _: {FILE: None, "csrc/answer.h": own_text("a") * 9 + function("rows", BUG)},
    ],
    ids=["before a copy", "after a copy", "rewritten", "in another file", "merged into a file"],
)
def test_a_patch_that_is_still_needed_is_not_retired(pinned, fixed, upstream):
    pinned.pin({FILE: function("rows", BUG), "csrc/answer.h": own_text("a") * 9})
    pinned.patch({FILE: function("rows", fixed)})
    pinned.remote.commit(upstream(fixed))
    run = pinned.run("--pin", "main", "--json")
    assert (pinned.workspace.root / "patches/demo" / NAME).exists()
    if run.code == 0:
        assert function("rows", fixed, 2) in pinned.built(FILE)
    else:
        assert statuses(run.json) == {NAME: "conflict"}


@pytest.mark.parametrize("fixed", [FIX, GUARD + BUG, ""], ids=["replace", "add", "delete"])
def test_a_change_that_upstream_has_is_retired_although_a_copy_lacks_it(pinned, fixed):
    pinned.pin({FILE: function("rows", BUG) + function("columns", BUG)})
    pinned.patch({FILE: function("rows", fixed) + function("columns", BUG)})
    text = function("rows", fixed).replace("100", "255") + function("columns", BUG)
    pinned.remote.commit({FILE: text.replace("  ", "\t")})
    report = pinned.bump()
    assert statuses(report) == {NAME: "upstreamed"}
    assert f"Patches to look at: {NAME} (retired)" in report["summary"]


@pytest.mark.parametrize(
    "upstream",
    [
        function("rows", f"#ifdef DEBUG\n  {GUARD}#endif\n  {BUG}"),
        function("rows", f"if (debug)\n    {GUARD}{BUG}"),
        function("rows", f"/* too slow:\n  {GUARD}*/\n  {BUG}"),
        function("rows", GUARD + BUG).replace("int total", "long total") + function("rows", ""),
    ],
    ids=["under a macro", "under an if", "in a comment", "in an overload"],
)
def test_a_copy_of_the_change_that_may_not_run_is_no_proof(pinned, upstream):
    pinned.pin({FILE: function("rows", BUG)})
    pinned.patch({FILE: function("rows", GUARD + BUG)})
    pinned.remote.commit({FILE: upstream})
    assert pinned.run("--pin", "main", "--json").json["patches"][0]["action"] != "retired"


def test_a_patch_does_not_land_in_a_function_that_took_its_place(pinned):
    pinned.pin({FILE: function("rows", BUG) + function("columns", BUG)})
    pinned.patch({FILE: function("rows", FIX) + function("columns", BUG)})
    pinned.remote.commit({FILE: function("columns", BUG) + function("rows", BUG)})
    assert "another function" in pinned.bump(code=1)["patches"][0]["detail"]


def test_a_backported_function_is_not_defined_twice(pinned):
    helper = "int helper() { return 1; }\n"
    pinned.pin({FILE: LINES})
    pinned.patch({FILE: LINES + helper})
    pinned.remote.commit({FILE: helper + LINES})
    assert statuses(pinned.bump(code=1)) == {NAME: "conflict"}


def test_a_patch_that_the_old_pin_seemed_to_have_is_kept(pinned):
    pinned.pin({FILE: function("rows", BUG)})
    pinned.patch({FILE: function("rows", FIX)})
    pinned.pin({FILE: function("rows", FIX)})
    pinned.remote.commit()
    assert pinned.bump()["patches"][0]["action"] == "kept"


LINE = st.sampled_from(["void f() {", "int g() {", "  a = first(b);", "  c();", "}", ""])
FILES = st.lists(LINE, min_size=1, max_size=12).map(lambda lines: "\n".join(lines).encode())


@given(FILES, FILES)
def test_the_patched_file_has_every_edit(base, patched):
    assert all(edit.is_in(Text(patched)) for edit in edits(base, patched))


@pytest.fixture
def shared(pinned):
    """A bump that must rewrite the patch."""
    pinned.pin({"csrc/lines.h": LINES})
    pinned.patch({"csrc/lines.h": LINES + "int ours;\n"})
    pinned.move("csrc/lines.h", "csrc/moved.h")
    pinned.patches = pinned.workspace.root / "patches"
    return pinned


def test_a_linked_patch_becomes_a_file_of_its_own(shared):
    (shared.patches / "demo").rename(shared.patches / "common")
    (shared.patches / "demo").mkdir()
    (link := shared.patches / "demo" / NAME).symlink_to(f"../common/{NAME}")
    before, repository = link.read_bytes(), shared.as_repository()
    assert f"{NAME} was a link" in shared.bump("--commit")["warnings"][-1]
    assert (shared.patches / "common" / NAME).read_bytes() == before
    assert shared.built("csrc/moved.h").endswith("int ours;\n")
    assert repository.git("status", "--porcelain") == ""


@pytest.mark.parametrize("path", ["patches/demo", "kernels/demo/kernel.toml"])
def test_a_linked_folder_or_recipe_stops_the_bump(shared, tmp_path, path):
    link = shared.workspace.root / path
    link.symlink_to(link.rename(shared.workspace.root / "elsewhere"))
    before = shared.state()
    assert f"{path} is a link" in shared.bump(code=1)["problems"][0]
    assert shared.state() == before


def test_a_patch_that_another_recipe_links_to_stops_the_bump(shared):
    (shared.patches / "other").mkdir()
    (shared.patches / "other" / NAME).symlink_to(f"../demo/{NAME}")
    assert f"patches/other/{NAME} leads to a patch of demo" in shared.bump(code=1)["problems"][0]
