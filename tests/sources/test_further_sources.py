"""Several pins in one recipe, up to the plan."""

import hashlib
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._sources.tree import Tree

from helpers.engine import SIZE, TILES
from helpers.git import Repository
from helpers.server import make_sdist

HEADER = "@conv/third_party/tiles/include/tiles/size.h"


def test_a_source_replaces_the_folder_that_at_names(engine):
    tree = engine.workspace.fetch()
    inside = [path for path in tree.files if path.startswith("@conv/third_party/")]
    assert inside == ["@conv/third_party/tiles/LICENSE.txt", HEADER]
    assert tree.read(HEADER).decode() == SIZE
    assert tree.pins == {
        "conv": {"commit": engine.conv.head},
        "tiles": {"commit": engine.tiles.head},
    }


def test_a_wildcard_stays_in_its_source(engine):
    units = [(unit["source"], unit["module"]) for unit in engine.workspace.plan()["units"]]
    own = [("csrc/answer.cpp", "demo._C"), ("csrc/api.cpp", "demo._C")]
    assert units == [*own, ("@conv/src/conv.cpp", "demo._conv")]


def test_a_replaced_submodule_is_not_fetched(engine):
    engine.conv.git("rm", "-rq", "third_party")
    engine.conv.add_submodule(engine.tiles, "third_party/tiles", url="../is-not-there")
    engine.recipe()
    assert engine.read(HEADER) == SIZE


def test_patches_apply_from_the_innermost_source_outwards(engine):
    engine.patch("tiles", {"include/tiles/size.h": SIZE.replace("8", "16")})
    path = "third_party/tiles/include/tiles/size.h"
    engine.conv.commit({path: SIZE.replace("8", "16")})
    engine.patch("conv", {path: SIZE.replace("8", "32")})
    plan = engine.workspace.run("plan", "--json")
    statuses = [(patch["name"], patch["status"]) for patch in plan.json["patches"]]
    assert statuses == [
        ("tiles/0001-change.patch", "applied"),
        ("conv/0001-change.patch", "applied"),
    ]
    assert "TILE 32" in engine.read(HEADER)
    assert "not applied" not in plan.err


def test_a_patch_in_a_folder_of_no_source_is_reported(engine):
    engine.patch("tiles", {"new.h": "\n"})
    patches = engine.workspace.root / "patches/demo"
    (patches / "tiles").rename(patches / "tile")
    assert "patches/demo/tile/0001-change.patch is not applied" in engine.workspace.run("plan").err


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize("content", [make_sdist(TILES), zipped(TILES)], ids=["top folder", "flat"])
def test_an_archive_is_pinned_by_its_hash(engine, server, empty_cache, content):
    server.pages["/tiles"] = content
    pin = {"url": f"http://{server.address}/tiles", "sha256": "0" * 64}
    engine.recipe(tiles=pin)
    digest = hashlib.sha256(content).hexdigest()
    assert engine.workspace.run("plan").refused(1, "sources.tiles.sha256 is wrong", digest)
    engine.recipe(tiles=pin | {"sha256": digest})
    assert engine.read(HEADER) == SIZE
    assert engine.workspace.plan("--offline")["sources"]["tiles"] == {"sha256": digest}


def test_a_further_source_may_be_a_submodule(engine):
    engine.recipe(tiles={"git": str(engine.tiles.path), "submodule": True})
    repository = Repository(engine.workspace.root, {})
    assert engine.workspace.run("plan").refused(2, "sources.tiles.submodule", "kernels/demo/tiles")
    repository.add_submodule(engine.tiles, "kernels/demo/tiles")
    new = engine.tiles.commit({"include/tiles/size.h": SIZE + "// new\n"})
    assert engine.read(HEADER) == SIZE
    assert engine.bump("tiles")["new"] == new
    assert repository.git("ls-files", "--stage", "kernels/demo/tiles").split()[1] == new


@pytest.mark.parametrize(
    ("sources", "phrase"),
    [
        ({"binding": {"path": "."}}, "another meaning"),
        ({"a/b": {"path": "."}}, "a source's name"),
        ({"a": {"pypi": "a"}}, "sources.a.version: missing"),
        ({"a": {"url": "ftp://example.org/a.tar"}}, "must start with https://"),
        ({"a": {"path": ".", "at": "../out"}}, "leaves the fork"),
        ({"a": {"path": ".", "at": "@b/x"}}, "there is no [sources.b]"),
        ({"a": {"path": ".", "at": "@b/x"}, "b": {"path": ".", "at": "@a/x"}}, "inside itself"),
        ({"a": {"path": ".", "at": "x"}, "b": {"path": ".", "at": "x/"}}, "at that folder too"),
        ({"a": {"path": ".", "at": "LICENSE/x"}}, "LICENSE is not a folder"),
        ({"a": {"path": ".", "subdirectory": "src"}}, "no files to take under 'src'"),
        ({"a": {"path": ".", "only": ["nothing"]}}, "sources.a.only: 'nothing' matches nothing"),
    ],
)
def test_a_bad_source_is_refused_by_its_key(workspace, sources, phrase):
    workspace.recipe(sources=sources)
    assert workspace.run("plan").refused(2, phrase)


def test_each_source_ships_its_licence_or_gets_a_note(engine):
    engine.recipe(conv={"exclude": ["LICENSE"]})
    plan = build_tools.plan(engine.workspace.load())
    assert plan.license_files == ("@conv/third_party/tiles/LICENSE.txt", "LICENSE")
    assert "sources.conv has no licence file" in " ".join(plan.notes)


def test_patch_edit_and_save_work_on_one_source(engine):
    tree = engine.run("patch", "edit", "demo:tiles", "--json").json["tree"]
    (engine.workspace.root / tree / "include/tiles/size.h").write_text(SIZE.replace("8", "4"))
    saved = engine.run("patch", "save", "demo:tiles", "-m", "Use smaller tiles")
    assert saved.out.strip() == "0001-use-smaller-tiles.patch: added", saved.err
    engine.tiles.git(
        "apply", engine.workspace.root / "patches/demo/tiles/0001-use-smaller-tiles.patch"
    )
    assert engine.read(HEADER) == (engine.tiles.path / "include/tiles/size.h").read_text() != SIZE
    assert engine.run("patch", "edit", "demo:tile").refused(2, "no [sources.tile]", "tiles")


def test_matrix_sees_a_change_to_a_further_source_but_not_beside_it(engine):
    workspace = engine.workspace
    workspace.write({f"vendor/{path}": text for path, text in TILES.items()})
    engine.recipe(tiles={"path": "../../vendor", "only": ["include"]})
    Repository(workspace.root, {})

    def builds():
        return len(engine.run("matrix", "--changed-since", "HEAD", "--json").json["builds"])

    workspace.write({"vendor/README.md": "Not taken."})
    assert builds() == 0
    workspace.write({"vendor/include/tiles/size.h": SIZE + "\n"})
    assert builds() == 1


PATHS = st.sets(st.sampled_from(["a", "b/c", "b/d/e", "b.h", "b/d.h", "bb/c"]))


@given(outer=PATHS, inner=PATHS, folder=st.sampled_from(["b", "b/d", "@new"]))
def test_below_gives_back_what_with_folder_put_there(outer, inner, folder, tmp_path_factory):
    def tree(paths, text):
        return Tree(tmp_path_factory.getbasetemp()).edited(dict.fromkeys(paths, text))

    whole = tree(outer, b"outer").with_folder(folder, tree(inner, b"inner"))
    kept = {path: b"outer" for path in outer if not path.startswith(f"{folder}/")}
    added = {f"{folder}/{path}": b"inner" for path in inner}
    assert {path: whole.read(path) for path in whole.files} == kept | added
    assert whole.below(folder).fingerprint == tree(inner, b"inner").fingerprint
