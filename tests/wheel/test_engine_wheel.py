"""One wheel from several pins, and several libraries under one name."""

import json
import os
import sys
import tarfile
import zipfile

import pytest

import build_tools

from helpers import write_files
from helpers.engine import CONV_API, SIZE, Engine
from helpers.installers import Environment
from helpers.wheels import output_of
from helpers.workspace import API, Workspace

CLAIMING = """
#include <torch/csrc/stable/library.h>
STABLE_TORCH_LIBRARY(engine, m) { m.def("NAME() -> ()"); }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    engine = Engine(Workspace(folder / "workspace"), folder)
    engine.recipe(conv={"license": "MIT"}, source={"path": "../../fork", "locked": False})
    engine.patch("tiles", {"include/tiles/size.h": SIZE.replace("8", "16")})
    return engine, engine.workspace.build()


def test_both_libraries_register_in_one_namespace(built):
    code = "import torch, demo, conv; print(torch.ops.engine.answer(), torch.ops.engine.width())"
    assert built[1].python(code) == "16 17"


def test_each_pin_is_in_the_lock_the_record_and_the_bill_of_materials(built):
    engine, wheel = built
    pins = {"conv": {"commit": engine.conv.head}, "tiles": {"commit": engine.tiles.head}}
    lock = build_tools.load_lock(engine.workspace.load())
    assert lock.sources == wheel.record["sources"] == pins
    assert (list(lock.patches), lock.source) == (["tiles/0001-change.patch"], {})
    sbom = json.loads(next(wheel.site.glob("*.dist-info/sboms/*")).read_text())
    parts = {part["bom-ref"]: part for part in sbom["components"]}
    assert parts["source:tiles"]["version"] == engine.tiles.head
    assert parts["source:conv"]["licenses"] == [{"expression": "MIT"}]
    texts = {path.read_text() for path in wheel.site.glob("*.dist-info/licenses/**/LICENSE*")}
    assert texts == {"Do as you like.\n", "The licence of conv.\n", "The licence of tiles.\n"}


def test_locked_allows_an_edit_of_own_code_but_not_another_pin(built):
    engine, workspace = built[0], built[0].workspace
    recipe = workspace.recipe_path.read_text()
    workspace.write_fork({"demo/extra.py": ""})
    assert workspace.run("build", "--locked", "--out", workspace.root / "edited").code == 0
    old, new = engine.conv.head, engine.conv.commit({"README": ""})
    workspace.recipe_path.write_text(recipe.replace(old, new))
    assert workspace.run("build", "--locked").refused(1, "sources.conv.commit")
    engine.conv.git("reset", "--hard", old)
    workspace.recipe_path.write_text(recipe)
    workspace.write_fork({"demo/extra.py": None})


def test_the_sdist_builds_the_same_wheel_without_the_pins(built, tmp_path):
    engine, wheel = built
    with tarfile.open(build_tools.sdist(engine.workspace.load(), out=tmp_path)) as archive:
        archive.extractall(tmp_path, filter="data")
    code = "from build_tools.backend import build_wheel; print(build_wheel('..'))"
    environment = os.environ | {"PYTHONPATH": "."}
    name = output_of(sys.executable, "-c", code, cwd=tmp_path / "demo-1.0", env=environment)
    assert (tmp_path / name.strip()).read_bytes() == wheel.path.read_bytes()


def test_rebuild_asks_for_each_local_source(built):
    engine, wheel = built
    assert engine.run("rebuild", wheel.path).refused(2, "--source tiles=PLACE")


@pytest.mark.full
def test_rebuild_gives_the_same_bytes(built):
    engine, wheel = built
    places = (engine.workspace.fork, f"conv={engine.conv.path}", f"tiles={engine.tiles.path}")
    run = engine.run("rebuild", wheel.path, *(f"--source={place}" for place in places))
    assert run.code == 0, run.out + run.err


def test_two_modules_with_one_operator_do_not_build(built, tmp_path):
    engine = built[0]
    engine.patch("conv", {"src/conv.cpp": CONV_API.replace('"width"', '"answer"')})
    run = engine.workspace.run("build", "--out", tmp_path)
    (engine.workspace.root / "patches/demo/conv/0001-change.patch").unlink()
    assert run.refused(1, "demo._C and demo._conv both define torch.ops.engine.answer")


def plugin(workspace, source, module="demo._plugin", name="demo-plugin", files=()):
    """Another wheel for the same package and namespace."""
    write_files(workspace.fork, {"plugin.cpp": source, **dict(files)})
    workspace.recipe(
        wheel={"name": name, "packages": ["demo"] if files else []},
        library={"module": module, "namespace": "engine"},
        units=[{"sources": ["plugin.cpp"]}],
    )
    return workspace.build("--out", workspace.root.parent / "plugins")


def error_of(environment, statement):
    code = f"try:\n {statement}\nexcept ImportError as e:\n print(e)"
    return environment.run("-c", code)


def test_two_wheels_share_a_package_and_a_namespace(built, warm, tmp_path):
    extra = plugin(
        warm, API.replace("answer", "extra") + "int extra() { return 3; }", files={"x": ""}
    )
    first, second = (zipfile.ZipFile(wheel.path) for wheel in (built[1], extra))
    shared = set(first.namelist()) & set(second.namelist())
    assert {first.read(name) == second.read(name) for name in shared} == {True}
    environment = Environment(tmp_path / "env")
    environment.install("uv", built[1].path, extra.path)
    code = "import torch, demo._plugin; print(torch.ops.engine.answer(), torch.ops.engine.extra())"
    assert environment.run("-c", code) == "16 3\n"

    other_file = {"demo/__init__.py": "from demo._C import answer\n"}
    environment.install(
        "uv", "--reinstall", plugin(warm, API + "int answer() { return 1; }", files=other_file).path
    )
    assert "demo_plugin 1.0 also installs demo/__init__.py" in error_of(environment, "import demo")


def test_an_operator_of_another_wheel_is_an_import_error(built, warm):
    same = plugin(warm, API + "int answer() { return 1; }", module="other._C")
    code = "import demo\ntry:\n import other._C\nexcept ImportError as e:\n print(e, demo.answer())"
    assert (
        built[1]
        .python(code, same)
        .endswith("because demo._C of demo 1.0 has already defined torch.ops.engine.answer. 16")
    )


def test_a_namespace_that_torch_lets_only_one_library_claim_is_an_import_error(warm):
    wheel = plugin(warm, CLAIMING.replace("NAME", "claiming"), module="other._C")
    assert wheel.record["claimed_namespaces"] == ["engine"]
    assert (
        wheel.python("import torch, other._C; print(torch.ops.engine.claiming)")
        == "engine.claiming"
    )
    error = wheel.error_of(
        "import torch; own = torch.library.Library('engine', 'DEF'); import other._C"
    )
    assert error.startswith("ImportError")
    assert "TORCH_LIBRARY_FRAGMENT" in error
