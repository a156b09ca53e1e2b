"""`develop`, with real compilers, into real virtual environments."""

import codecs
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import build_tools
from build_tools._commands.develop.devices import archs_for

from helpers import REPOSITORY, snapshot, write_files
from helpers.bump import Pinned
from helpers.engine import SIZE, Engine
from helpers.git import Repository
from helpers.installers import Environment
from helpers.programs import conda_program
from helpers.wheels import output_of
from helpers.workspace import ANSWER, FORK, Workspace, run_cli

CALL = "import demo; print(demo.answer())"


class Developing:
    def __init__(self, workspace, folder):
        self.workspace, self.environment = workspace, Environment(folder / "env")
        (self.environment.site / "torch.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, *options):
        return self.workspace.run("develop", "--python", self.environment.python, *options)

    def __call__(self, *options):
        run = self.run("--json", "--installer=uv", *options)
        assert run.code == 0, run.err
        self.last = run
        return run.json

    def python(self, code):
        return self.environment.run("-c", code).strip()


@pytest.fixture
def develop(warm, tmp_path):
    return Developing(warm, tmp_path)


def test_an_edit_compiles_only_its_unit_and_python_needs_no_run(develop):
    workspace = develop.workspace
    develop()
    assert develop()["compiled"] == []
    assert "checkouts and plan" not in develop.last.err
    workspace.write_fork({"csrc/answer.cpp": ANSWER.replace("42", "43")})
    assert develop()["compiled"] == ["csrc/answer.cpp"]
    workspace.write_fork({"demo/__init__.py": "from demo._C import *\nfrom demo.new import x\n"})
    workspace.write_fork({"demo/new.py": "x = 'new'\n"})
    code = "import demo, importlib.metadata as m; print(demo.answer(), demo.x, m.version('demo'))"
    assert develop.python(code) == "43 new 1.0+develop"
    assert not workspace.lock_path.exists()

    workspace.write_fork({"csrc/answer.cpp": ANSWER.replace("42", "oops")})
    assert develop.run().refused(1, f"{workspace.fork}/csrc/answer.cpp:3:")
    assert develop.run().code == 1

    # The link for editors changes nothing that a wheel is built from.
    assert (workspace.fork / "compile_commands.json").is_symlink()
    assert "compile_commands.json" not in workspace.fetch().readable


def test_the_compile_database_has_real_paths_and_compiles(develop):
    develop.workspace.write_fork(
        {"inc/n.h": "#define N 42\n", "csrc/answer.cpp": '#include "n.h"\n' + ANSWER}
    )
    develop.workspace.recipe(library={"include": ["inc"]})
    entries = json.loads(Path(develop()["compile_commands"]).read_text())
    entry = next(e for e in entries if e["file"] == str(develop.workspace.fork / "csrc/answer.cpp"))
    assert f"-I{develop.workspace.fork}/inc" in entry["arguments"]
    flags = (
        word for word in entry["arguments"][1:] if not word.startswith(("-stdlib", "--sysroot"))
    )
    output_of("g++", *flags, "-fsyntax-only", cwd=entry["directory"])


def test_debug_information_names_files_that_exist(develop):
    [library] = Path(develop("--debug")["site"]).glob("demo/_C/*.so")
    [address] = (
        line.split()[0]
        for line in output_of("nm", "-C", library).splitlines()
        if line.endswith(" answer()")
    )
    place = output_of("addr2line", "-e", library, address).strip()
    assert place.rpartition(":")[0] == str(develop.workspace.fork / "csrc/answer.cpp")


def test_a_pinned_fork_gets_a_checkout_whose_edits_become_a_patch(develop, tmp_path):
    pinned = Pinned(develop.workspace, tmp_path / "remote")
    pinned.patch({"csrc/answer.cpp": ANSWER.replace("42", "50")})
    checkout = Path(develop()["checkouts"][""])
    (checkout / "csrc/answer.cpp").write_text(ANSWER.replace("42", "51"))
    develop()
    assert develop.python(CALL) == "51"
    saved = run_cli("-C", develop.workspace.root, "patch", "save", "-m", "Answer 51")
    assert "0002-answer-51.patch: added" in saved.out, saved.err
    assert "return 51" in pinned.built("csrc/answer.cpp")
    assert develop()["compiled"] == []


def test_a_checkout_of_the_user_s_own_gets_the_patches_on_top(pinned, tmp_path):
    pinned.patch({"csrc/answer.cpp": ANSWER.replace("42", "50")})
    clone = Repository(tmp_path / "clone", FORK | {".gitignore": "*.o\n.gitignore\n"})
    save = ("-C", pinned.workspace.root, "patch", "save", "--source", clone.path)
    assert run_cli(*save).refused(2, "--source needs --message")
    assert run_cli(*save, "-m", "Nothing").refused(2, "has no edit")
    write_files(clone.path, {"csrc/new.h": "// new\n", "csrc/api.o": "junk", "LICENSE": None})
    before = snapshot(clone.path)
    assert "0002-add-a-header.patch: added" in run_cli(*save, "-m", "Add a header").out
    [_, added] = build_tools.plan(pinned.workspace.load()).patches
    assert (added.files, snapshot(clone.path)) == (("LICENSE", "csrc/new.h"), before)
    assert "return 50" in pinned.built("csrc/answer.cpp")


def test_a_further_source_is_built_from_its_checkout(develop, tmp_path):
    engine = Engine(develop.workspace, tmp_path)
    engine.patch("conv", {"conv/__init__.py": "from demo._conv import width as patched\n"})
    write_files(engine.tiles.path, {"include/tiles/size.h": SIZE.replace("8", "64")})
    develop(f"--source=tiles={engine.tiles.path}")
    assert develop.python("import demo, conv; print(demo.answer(), conv.patched())") == "64 65"
    assert develop.run("--source=tile=.").refused(2, "no [sources.tile]")
    assert develop.run("--source", tmp_path / "gone").refused(2, "is not a folder")


def test_pip_install_e_does_the_same(develop):
    workspace = develop.workspace
    table = '[build-system]\nrequires = []\nbuild-backend = "build_tools.backend"\n'
    workspace.write({"kernels/demo/pyproject.toml": table})
    (develop.environment.site / "tool.pth").write_text(str(REPOSITORY))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for ninja
    develop.environment.install("pip", "--no-build-isolation", "-e", workspace.folder, PATH=path)
    workspace.write_fork({"demo/__init__.py": "from demo._C import answer as edited\n"})
    assert develop.python("import demo; print(demo.edited())") == "42"
    assert not workspace.lock_path.exists()


@pytest.mark.full
def test_a_second_run_needs_no_second_link(develop):
    """An ATen function outside the bridge's core is compiled only after a link has asked for it."""
    source = "#include <torch/extension.h>\n"
    source += "int answer() { return at::erfinv(at::zeros({42})).size(0); }\n"
    develop.workspace.write_fork({"csrc/answer.cpp": source})
    assert "bridge/src/units/undefined.cpp" in develop()["compiled"]
    develop.workspace.write_fork({"csrc/answer.cpp": source.replace("42", "7")})
    assert develop()["compiled"] == ["csrc/answer.cpp"]
    assert develop.python(CALL) == "7"


@pytest.mark.parametrize(
    ("archs", "capability", "expected"),
    [
        (["sm_80", "sm_90a", "sm_100a"], "9.0", "sm_90a"),
        (["sm_80", "sm_90a"], "8.6", "sm_80"),
        (["sm_100f"], "10.3", "sm_100f"),
        (["8.0+PTX"], "12.0", "sm_120"),
    ],
)
def test_a_gpu_gets_the_code_that_the_wheel_has_for_it(workspace, archs, capability, expected):
    workspace.recipe(library={"backend": "cuda", "archs": archs})
    assert list(archs_for(workspace.load(), [capability])) == [expected]


@pytest.fixture(scope="module")
def cuda_example(tmp_path_factory):
    root = tmp_path_factory.mktemp("cuda example")
    for folder in ("kernels/example_cuda", "kernels/example", "examples/demo_fork"):
        shutil.copytree(REPOSITORY / folder, root / folder)
    develop = Developing(Workspace(tmp_path_factory.mktemp("unused")), root)
    options = ("--python", develop.environment.python, "--arch=90a", "--debug", "--json")
    run = run_cli("-C", root, "develop", "example_cuda", *options)
    assert run.code == 0, run.err
    return root / "examples/demo_fork", run.json


@pytest.mark.full
def test_a_kernel_s_line_information_names_its_real_file(cuda_example, tmp_path):
    fork, result = cuda_example
    [library] = Path(result["site"]).rglob("lib*.so")
    output_of(conda_program("cuobjdump", "cuda-cuobjdump"), "-xelf", "all", library, cwd=tmp_path)
    listing = output_of(
        conda_program("nvdisasm", "cuda-nvdisasm"), "-g", *tmp_path.glob("*90a.cubin")
    )
    files = set(re.findall(r'//## File "([^"]+)"', listing))
    assert any(file.startswith(f"{fork}/") for file in files)
    # nvcc escapes what is not ASCII, as in the path of the tests' cache.
    paths = (Path(os.fsdecode(codecs.escape_decode(file)[0])) for file in files)
    assert [path for path in paths if not path.is_file()] == []


@pytest.mark.full
def test_clangd_reads_every_unit_without_an_error(cuda_example):
    for entry in json.loads(Path(cuda_example[1]["compile_commands"]).read_text()):
        command = [
            conda_program("clangd", "clang-tools 22.*", "clang 22.*"),
            f"--check={entry['file']}",
            "--check-locations=0",
        ]
        checked = subprocess.run(command, capture_output=True, text=True)
        assert "Compile command from CDB" in checked.stderr
        assert checked.returncode == 0, checked.stderr
