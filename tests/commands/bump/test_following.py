"""The recipe selects the same code after its files have moved."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._commands.bump.drift.globs import GlobFollower
from build_tools._commands.bump.drift.moves import Moves
from build_tools._util.globs import PathIndex, covers, matching

from helpers.bump import own_text
from helpers.git import Repository


def files(*paths):
    return {path: own_text(path.rpartition("/")[2].partition(".")[0]) for path in paths}


def sources(pinned):
    return [list(group.sources) for group in pinned.workspace.load().units]


def test_a_folder_moves_under_every_key(pinned):
    pinned.pin(
        files("csrc/inc/a.h", "csrc/slow/b.cpp", "csrc/tests/t.cpp") | {"csrc/COPYING": "Mine.\n"},
        source={"only": ["csrc", "demo"], "exclude": ["csrc/tests"]},
        wheel={"license_files": ["csrc/COPYING"]},
        library={"include": ["csrc/inc"]},
        units=[{"sources": ["csrc/**/*.cpp"], "exclude": ["csrc/slow"], "include": ["csrc"]}],
    )
    pinned.move("csrc", "native/src", "demo", "python/demo")
    before = pinned.workspace.recipe_path.read_text()
    report = pinned.bump()
    expected = before.replace('"csrc', '"native/src').replace('"demo"]', '"python/demo"]')
    assert pinned.workspace.recipe_path.read_text() == expected.replace(pinned.old, report["new"])
    assert report["untaken"] == report["sources"]["added"] == []


def test_one_file_leaves_its_glob(pinned):
    pinned.pin(files("other/unbuilt.cpp"))
    pinned.move("csrc/answer.cpp", "other/answer.cpp")
    pinned.bump()
    assert sources(pinned) == [["csrc/*.cpp", "other/answer.cpp"]]


def test_groups_stay_apart_when_their_folders_merge(pinned):
    groups = [{"sources": "csrc/*.cpp"}, {"sources": ["fast/*.cpp"], "defines": ["FAST"]}]
    pinned.pin(files("fast/gemm.cpp"), units=groups)
    pinned.move("fast/gemm.cpp", "csrc/gemm.cpp")
    pinned.bump()
    plain, fast = pinned.workspace.load().units
    assert (plain.exclude, fast.sources) == (("csrc/gemm.cpp",),) * 2


def test_deleted_paths_are_dropped_and_reported(pinned):
    groups = [
        {"sources": ["old/*.cpp"]},
        {"sources": ["csrc/*.cpp", "extra.cpp"], "exclude": ["csrc/b.cpp"]},
    ]
    added = files("old/a.cpp", "old/a.h", "extra.cpp", "csrc/b.cpp")
    pinned.pin(added, units=groups, library={"include": ["old", "csrc"]})
    pinned.remote.commit(dict.fromkeys(added))
    report = pinned.bump()
    assert report["units"]["removed"] == ["extra.cpp", "old/a.cpp"]
    assert sources(pinned) == [["csrc/*.cpp"]]
    assert {edit["key"] for edit in report["recipe_edits"]} >= {"units[0]", "library.include"}


def test_a_rewritten_file_goes_with_its_folder_and_copies_are_not_confused(pinned):
    same = {"ops/a/util.h": "// same\n", "ops/b/util.h": "// same\n"}
    pinned.pin(files("ops/a/one.h", "ops/a/two.h", "ops/b/three.h") | same)
    pinned.move("ops/a", "new/z", "ops/b", "new/y", files={"new/z/two.h": own_text("rewritten")})
    moved = {move["from"]: move["to"] for move in pinned.bump()["sources"]["moved"]}
    assert [moved[f"ops/{name}"] for name in ("a/two.h", "a/util.h", "b/util.h")] == [
        f"new/{name}" for name in ("z/two.h", "z/util.h", "y/util.h")
    ]


def test_a_shared_licence_header_does_not_count_as_a_rename(pinned):
    header = "".join(f"// Clause {n} of a long licence.\n" for n in range(40))
    pinned.pin({"csrc/old.h": header + "int old();\n"})
    pinned.remote.commit({"csrc/old.h": None, "csrc/new.h": header + "void fresh();\n"})
    assert pinned.bump()["sources"]["moved"] == []


def test_what_the_recipe_lacks_is_listed_with_its_line(pinned):
    pinned.pin(source={"only": ["csrc", "demo"]})
    includes = (
        '#include "helper.h"\n#include <vendor/lib.h>\n#include <vector>\n#include "part/x.cpp"\n'
    )
    added = files("csrc/more/new.cpp", "csrc/inc/helper.h", "third/vendor/lib.h", "csrc/part/x.cpp")
    pinned.remote.commit(added | {"csrc/answer.cpp": includes})
    assert [(item["key"], item["line"]) for item in pinned.bump(code=1)["untaken"]] == [
        ("units[0].sources", '"csrc/more/new.cpp",'),
        ("library.include", '"csrc/inc",'),
        ("source.only", '"third/vendor/lib.h",'),
    ]


def test_a_nested_submodule_moves_and_is_repinned(pinned, tmp_path):
    nested = Repository(tmp_path / "cutlass", files("include/a.h", "docs/b.h"))
    private = Repository(tmp_path / "private", files("c.h"))
    pinned.remote.add_submodule(nested, "csrc/cutlass")
    pinned.remote.add_submodule(private, "deps/private", url="../nowhere")
    selection = {
        "only": ["csrc/*.cpp", "csrc/cutlass/include", "demo", "deps"],
        "exclude": ["deps/private"],
    }
    pinned.pin(
        files("deps/list.txt"), source=selection, library={"include": ["csrc/cutlass/include"]}
    )
    first, second = nested.head, nested.commit(files("include/new.h"))
    pinned.remote.git("mv", "csrc/cutlass", "deps")
    pinned.remote.git("mv", "deps/private", "deps/secret")
    pinned.remote.git("-C", "deps/cutlass", "pull", "--quiet")
    pinned.remote.commit()
    report = pinned.bump()
    assert report["nested"] == [
        {"path": "deps/cutlass", "old": first, "new": second, "old_path": "csrc/cutlass"}
    ]
    recipe = pinned.workspace.load()
    assert (recipe.library.include, recipe.source.exclude) == (
        ("deps/cutlass/include",),
        ("deps/secret",),
    )


def test_a_recipe_that_cannot_follow_is_not_written(pinned):
    pinned.remote.commit({"demo/__init__.py": None})
    before = pinned.state()
    assert "wheel.packages" in pinned.bump(code=1)["problems"][0]
    assert pinned.state() == before


def test_a_recipe_already_edited_for_the_new_pin_is_accepted(pinned):
    pinned.pin(units=[{"sources": ["csrc/*.cpp", "soon/*.cpp"]}])
    pinned.remote.commit(files("soon/a.cpp"))
    assert pinned.bump()["units"]["added"] == ["soon/a.cpp"]


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_a_recipe_saved_on_windows_stays_as_it_was_saved(pinned, mark, encoding):
    path = pinned.workspace.recipe_path
    text = ("# café\n" + path.read_text()).replace("\n", "\r\n")
    path.write_bytes(mark + text.encode(encoding))
    new = pinned.remote.commit()
    pinned.bump()
    assert path.read_bytes() == mark + text.replace(pinned.old, new).encode(encoding)


def test_awkward_names_are_followed(pinned):
    pinned.pin(
        files('da ta/q"uote.txt', "da ta/é.cpp"), units=[{"sources": ["csrc/*.cpp", "da ta/é.cpp"]}]
    )
    pinned.move("da ta", "nëw one")
    assert len(pinned.bump()["sources"]["moved"]) == 2
    assert sources(pinned) == [["csrc/*.cpp", "nëw one/é.cpp"]]


FOLDERS = st.lists(st.sampled_from(["a", "b", "a-b"]), max_size=3)
PATHS = st.builds(lambda f, n: "/".join([*f, n]), FOLDERS, st.sampled_from(["x.cu", "y.cu", "z.h"]))
GLOBS = st.builds(
    lambda f, n: "/".join([*f, n]), FOLDERS, st.sampled_from(["*.cu", "**/*.cu", "x.cu", "*", "a"])
)


@given(st.sets(PATHS), GLOBS)
def test_the_index_matches_like_a_scan(paths, glob):
    assert PathIndex(paths).matching(glob, False) == sorted(matching(glob, paths))
    assert PathIndex(paths).matching(glob, True) == sorted(p for p in paths if covers(glob, p))


@given(st.lists(PATHS, unique=True, min_size=1), st.lists(GLOBS, min_size=1), st.data())
def test_no_file_is_lost_and_no_new_glob_matches_an_unrelated_file(old, globs, data):
    targets = data.draw(st.lists(PATHS.map("new/".__add__), unique=True, max_size=len(old)))
    moved = dict(zip(old, targets, strict=False))
    new = {moved.get(path, path) for path in old}
    replacements = (
        GlobFollower(Moves(set(old), new, moved)).follow(globs, folders=False).replacements
    )
    after = [g for index, glob in enumerate(globs) for g in replacements.get(index, [glob])]
    wanted = {moved.get(path, path) for glob in globs for path in matching(glob, old)}
    assert {path for glob in after for path in matching(glob, new)} >= wanted
    assert {path for glob in set(after) - set(globs) for path in matching(glob, new)} <= wanted
