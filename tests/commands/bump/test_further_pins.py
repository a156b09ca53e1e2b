"""`bump NAME:SOURCE`, and a bump of a fork that has further sources."""

import hashlib
import shutil
from pathlib import Path

from helpers import REPOSITORY, snapshot
from helpers.bump import statuses
from helpers.engine import CONV_API, SIZE, TILES
from helpers.server import make_sdist
from helpers.workspace import run_cli

HEADER = "@conv/third_party/tiles/include/tiles/size.h"
CUTLASS_3_8 = "013147221a63500205da233ae02e6262463917f3fe39cb09efbca37bfd1c39f9"


def test_cutlass_moves_from_3_8_to_4_2_and_needs_the_sm103_patch_no_longer(workspace):
    [patch] = (REPOSITORY / "patches/flashmla").glob("*sm*103*")
    workspace.patch(
        patch.read_text().replace("Apply-In: csrc/3rdparty/cutlass\n", ""),
        "cutlass/0001-sm103.patch",
    )
    vendored = {"third_party/cutlass/include/cutlass/arch/config.h": "#error too old\n"}
    workspace.write_fork({"csrc/arch.cpp": "#include <cutlass/arch/config.h>\n", **vendored})
    pin = {"pypi": "nvidia-cutlass", "version": "3.8.0.0", "sha256": CUTLASS_3_8}
    place = {"subdirectory": "cutlass_library/source", "at": "third_party/cutlass"}
    workspace.recipe(
        library={"include": ["third_party/cutlass/include"]},
        sources={"cutlass": pin | place | {"only": ["include"]}},
    )
    assert statuses(workspace.plan()) == {"cutlass/0001-sm103.patch": "applied"}
    run = run_cli("-C", workspace.root, "bump", "demo:cutlass", "--pin", "4.2.0.0")
    assert run.code == 0, run.out + run.err
    first_lines = run.out.partition("\n\n")[0]
    assert first_lines.startswith("Bump demo:cutlass from 3.8.0.0 to 4.2.0.0")
    assert "cutlass/0001-sm103.patch (no longer needed)" in first_lines
    plan = workspace.plan()
    assert statuses(plan) == {"cutlass/0001-sm103.patch": "not-needed"}
    assert (plan["sources"]["cutlass"]["version"], plan["version"]) == ("4.2.0.0", "1.0")
    assert b"NVIDIA" in workspace.fetch().read("third_party/cutlass/LICENSE.txt")


def test_only_that_pin_moves_and_its_paths_and_patches_follow(engine):
    engine.recipe(conv={"only": ["src", "conv", "LICENSE"]})
    engine.patch("conv", {"src/conv.cpp": CONV_API.replace("+ 1", "+ 2")})
    engine.conv.git("mv", "src", "csrc")
    new = engine.conv.commit()
    report = engine.bump("conv")
    assert (report["name"], report["source"]) == ("demo:conv", {"commit": new})
    assert statuses(report) == {"conv/0001-change.patch": "rebased"}
    recipe = engine.workspace.load()
    assert recipe.units[1].sources == ("@conv/csrc/*.cpp",)
    assert recipe.sources["conv"].only == ("csrc", "conv", "LICENSE")
    assert "TILE + 2" in engine.read("@conv/csrc/conv.cpp")
    lock = engine.workspace.lock_path.read_text()
    assert (new in lock, engine.tiles.head in lock) == (True, True)


def test_at_follows_the_folder_that_it_replaces(engine):
    engine.patch("tiles", {"include/tiles/size.h": SIZE.replace("8", "16")})
    engine.conv.git("mv", "third_party", "deps")
    engine.conv.commit()
    report = engine.bump("conv")
    assert engine.workspace.load().sources["tiles"].at == "@conv/deps/tiles"
    assert "TILE 16" in engine.read("@conv/deps/tiles/include/tiles/size.h")
    assert (report["sources"]["removed"], report["sources"]["added"]) == ([], [])


def test_a_header_that_the_new_pin_loses_stops_the_bump(engine):
    before = snapshot(engine.workspace.root)
    engine.tiles.commit({"include/tiles/size.h": None, "include/tiles/other.h": "int other;\n"})
    assert "includes <tiles/size.h>" in engine.bump("tiles", code=1)["problems"][0]
    assert snapshot(engine.workspace.root) == before


def test_advice_names_the_source_s_own_key_and_path(engine):
    tiles = {"git": str(engine.tiles.path), "commit": engine.tiles.head, "only": ["include"]}
    engine.recipe(tiles=tiles)
    engine.tiles.commit(
        {"include/tiles/size.h": f'#include "../../edge.h"\n{SIZE}', "edge.h": "\n"}
    )
    [failure] = engine.bump("tiles", code=1)["failed_checks"]
    assert failure["fixes"] == [{"key": "sources.tiles.only", "line": '"edge.h",', "action": "add"}]


def test_a_conflict_is_resolved_in_the_source_s_own_tree(engine):
    engine.patch("tiles", {"include/tiles/size.h": SIZE.replace("8", "16")})
    engine.tiles.commit({"include/tiles/size.h": SIZE.replace("8", "12")})
    tree = Path(engine.bump("tiles", code=1)["scratch_tree"])
    (tree / "include/tiles/size.h").write_text(SIZE.replace("8", "24"))
    assert engine.run("bump", "demo", "--continue").code == 0
    assert "TILE 24" in engine.read(HEADER)
    assert engine.workspace.load().sources["tiles"].commit == engine.tiles.head


def test_a_patch_that_upstream_has_is_retired_in_its_own_folder(engine):
    change = {"include/tiles/size.h": SIZE.replace("8", "16")}
    engine.patch("tiles", change)
    engine.tiles.commit(change)
    run = engine.run("bump", "demo:tiles", "--pin", "main")
    assert "retired to patches/demo/tiles/retired/" in run.out
    assert (engine.workspace.root / "patches/demo/tiles/retired/0001-change.patch").exists()


def test_check_lists_every_pin(engine):
    engine.tiles.commit({"README": "New."})
    rows = engine.run("bump", "--check", "--json").json["recipes"]
    found = {row["name"]: row["status"] for row in rows}
    assert found == {"demo": "unpinned", "demo:conv": "current", "demo:tiles": "behind"}
    assert len(engine.run("bump", "demo:tiles", "--check", "--json").json["recipes"]) == 1


def test_an_archive_moves_to_another_url(engine, tmp_path):
    old, new = tmp_path / "tiles-1.tar.gz", tmp_path / "tiles-2.tar.gz"
    old.write_bytes(make_sdist(TILES))
    new.write_bytes(make_sdist(TILES | {"include/tiles/size.h": SIZE + "// 2\n"}))
    engine.recipe(tiles={"url": str(old), "sha256": hashlib.sha256(old.read_bytes()).hexdigest()})
    assert engine.run("bump", "demo:tiles", "--pin", "latest").refused(2, "the new archive's URL")
    assert engine.bump("tiles", pin=new)["sources"]["changed"] == [HEADER]
    assert engine.read(HEADER).endswith("// 2\n")
    assert engine.run("bump", "demo:tiles", "--check").code == 0
    shutil.copy(old, new)
    assert "its URL has another file" in engine.run("bump", "demo:tiles", "--check").out
