import hashlib
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._commands.add.cmake_source import find_project, read_call
from build_tools._commands.add.fork_build import BuildPaths, CMakeCall

from helpers.git import Repository
from helpers.server import make_sdist
from helpers.wheels import PROBES, Wheel
from helpers.workspace import FORK, run_cli


def test_cmake_fork_is_configured_without_torch_and_builds(adding):
    shutil.copytree(PROBES / "cmake_fork", adding.fork)
    source = ("--path", adding.fork, "--env", "FACTOR=3", "--json", "--no-check")
    result = run_cli("-C", adding.root, "add", "demo", *source)
    assert "runs the fork's CMakeLists.txt" in result.err
    assert (result.json["modules"], result.json["unused"]) == (["scaler._ops"], ["csrc/check.cpp"])
    assert adding.recipe.library.std == "c++20"
    built = build_tools.build(adding.recipe)
    assert built.wheel.name.startswith("scaler-0.3-")
    assert not any(change.startswith(("units", "source", "tool")) for change in built.lock_changes)
    call = "import scaler, torch; print(scaler.scaled(torch.ones(1)).item())"
    assert Wheel(built.wheel).python(call) == "3.0"


def entry(file, flags, compiler="nvcc"):
    line = (
        f"ccache /opt/{compiler} -I/ci/src/csrc {flags} -o CMakeFiles/_C.dir/x.o -c /ci/src/{file}"
    )
    return {"directory": "/ci/src/build", "file": f"/ci/src/{file}", "command": line}


def test_database_from_another_machine(adding, tmp_path):
    gencode = "--generate-code=arch=compute_{0},code=[sm_{0}]"
    entries = [
        entry("csrc/api.cpp", '-D_C_EXPORTS -DA=\\"x\\" -isystem /venv/torch/include', "g++"),
        entry("csrc/one.cu", f"{gencode.format(80)} {gencode.format('90a')} -x cu"),
        entry("csrc/two.cpp", f"{gencode.format('90a')} -x cu -Xcompiler=-fPIC,-Wall"),
        entry("build/made.cu", ""),
    ]
    database = tmp_path / "compile_commands.json"
    database.write_bytes(json.dumps(entries, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    report = adding.add(
        FORK | {"csrc/one.cu": "", "csrc/two.cpp": ""}, "--compile-commands", database
    )
    assert {unit["source"]: unit["archs"] for unit in report["units"]} == {
        "csrc/api.cpp": [],
        "csrc/one.cu": ["sm_80", "sm_90a"],
        "csrc/two.cpp": ["sm_90a"],
    }
    recipe = adding.recipe
    assert (recipe.library.module, recipe.library.include) == ("demo._C", ("csrc",))
    assert (recipe.wheel.packages, recipe.units[0].defines) == (("demo",), ('A="x"',))
    assert "-Xcompiler=-Wall" in recipe.units[2].cuda_flags
    assert "made.cu" in report["notes"][0]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("{", "not a list of commands"),
        ('[{"file": 1}]', "not a list of commands"),
        ("[]", "compiles no file of this fork"),
        (json.dumps([entry("csrc/answer.cpp", "")]), "has a PYBIND11_MODULE"),
        (json.dumps([entry("csrc/api.cpp", "--options-file gone.rsp")]), "gone.rsp"),
    ],
)
def test_bad_database(adding, text, phrase):
    adding.write(FORK | {"build/compile_commands.json": text})
    assert adding.run().refused(2, phrase)


CMAKE_SETUP = """import subprocess, sys
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
class CMake(build_ext):
    def run(self):
        subprocess.check_call(["cmake", "../native", "-D", f"PY={sys.executable}"], cwd="demo")
setup(name="demo", ext_modules=[Extension("demo._C", [])], cmdclass={"build_ext": CMake})
"""
NATIVE = """cmake_minimum_required(VERSION 3.26)
project(demo CXX)
include(FetchContent)
FetchContent_Declare(pybind11 GIT_REPOSITORY https://example.org/pybind11.git)
FetchContent_Declare(tiles @TILES@)
FetchContent_MakeAvailable(pybind11 tiles)
execute_process(COMMAND ${PY} -c "import torch; print(torch.__version__, end='')"
  OUTPUT_VARIABLE torch)
pybind11_add_module(_C ../csrc/api.cpp)
target_compile_definitions(_C PRIVATE TORCH=${torch})
target_include_directories(_C PRIVATE ${tiles_SOURCE_DIR})
target_link_libraries(_C PRIVATE ${CMAKE_SOURCE_DIR}/libanswer.a)
"""


def fork_that_fetches(adding, declaration):
    native = NATIVE.replace("@TILES@", declaration)
    files = {"setup.py": CMAKE_SETUP, "native/CMakeLists.txt": native, "tiles/tile.h": ""}
    adding.write(FORK | files | {"native/libanswer.a": "!<arch>\n", "other/CMakeLists.txt": native})
    return ("-C", adding.root, "add", "demo", "--path", adding.fork, "--no-check")


def test_what_cmake_fetches_from_git_becomes_a_further_pin(adding, tmp_path):
    tiles = Repository(tmp_path / "tiles", {"tile.h": "// 4.2"})
    tagged = tiles.head
    tiles.git("tag", "v4.2")
    tiles.commit({"tile.h": "// later"})
    result = run_cli(*fork_that_fetches(adding, f"GIT_REPOSITORY {tiles.path} GIT_TAG v4.2"))
    assert result.code == 0, result.err
    assert (adding.recipe.sources["tiles"].commit, adding.recipe.library.include) == (
        tagged,
        ("@tiles",),
    )
    assert build_tools.fetch(adding.recipe).read("@tiles/tile.h") == b"// 4.2"
    assert build_tools.load_lock(adding.recipe).sources == {"tiles": {"commit": tagged}}


def test_a_fetched_archive_with_a_cmake_project_brings_its_units(adding, server):
    project = "add_library(tiles OBJECT tile.cpp)\n"
    content = server.pages["/t.tgz"] = make_sdist({"CMakeLists.txt": project, "tile.cpp": "int t;"})
    result = run_cli(*fork_that_fetches(adding, f"URL http://{server.address}/t.tgz"))
    assert result.code == 0, result.err
    assert adding.recipe.sources["tiles"].sha256 == hashlib.sha256(content).hexdigest()
    assert "@tiles/tile.cpp" in [unit.source for unit in build_tools.plan(adding.recipe).units]


def test_a_project_in_a_subfolder_whose_dependency_cannot_be_fetched(adding, tmp_path):
    add = fork_that_fetches(adding, f"GIT_REPOSITORY {tmp_path}/gone GIT_TAG v4.2")
    advice = "--env FETCHCONTENT_SOURCE_DIR_TILES=third_party/tiles"
    assert run_cli(*add).refused(1, f"tiles from {tmp_path}/gone at v4.2", advice)
    result = run_cli(*add, "--env", "FETCHCONTENT_SOURCE_DIR_TILES=tiles")
    assert result.code == 0, result.err
    library = adding.recipe.library
    assert (library.module, library.include) == ("demo._C", ("tiles",))
    assert "TORCH=2.10.0" in library.defines
    assert adding.recipe.link == {"demo._C": ("native/libanswer.a",)}


@pytest.mark.parametrize(
    ("files", "folder"),
    [
        ({"cpp/CMakeLists.txt": "project(a)", "cpp/ops/CMakeLists.txt": "project(b)"}, "cpp"),
        (
            {"src/CMakeLists.txt": "PROJECT (a)", "third_party/b/CMakeLists.txt": "project(b)"},
            "src",
        ),
        (
            {
                "pyproject.toml": '[tool.scikit-build]\ncmake.source-dir = "b/"',
                "b/CMakeLists.txt": "",
            },
            "b",
        ),
    ],
)
def test_where_the_project_is(workspace, files, folder):
    workspace.write_fork(files)
    assert find_project(workspace.fetch(), searches=True).source == folder


SPELLINGS = (["-D{}={}"], ["-D", "{}={}"], ["-D{}:STRING={}"])
OPTIONS = st.dictionaries(st.text("AB_", min_size=1), st.text("a=:; -/"))


@given(OPTIONS, st.sampled_from([["-S", "."], ["-S."], ["."]]), st.data())
def test_cmake_arguments_in_any_spelling_and_order(options, source, data):
    spelt = [
        [w.format(*pair) for w in data.draw(st.sampled_from(SPELLINGS))] for pair in options.items()
    ]
    parts = data.draw(st.permutations([*spelt, source, ["-G", "Ninja"], ["-B", "csrc"]]))
    paths = BuildPaths(PROBES, PROBES / "cmake_fork")
    words = [word for part in parts for word in part]
    assert read_call(words, paths) == CMakeCall("cmake_fork", options)
