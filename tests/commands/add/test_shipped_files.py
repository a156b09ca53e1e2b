"""Files that a fork's build copies or writes. The oracle is that build, run by setuptools."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._commands.add.copies import find_copies
from build_tools._plan.contents import mapped_files
from build_tools._sources.tree import Tree
from build_tools._util.globs import PathIndex

from helpers import snapshot, write_files
from helpers.adding import notes_on_the_fork, setup_py
from helpers.git import Repository
from helpers.wheels import PROBES
from helpers.workspace import FORK, run_cli

COPYING = {
    "setup.py": (PROBES / "scripts/copying_setup.py").read_text(),
    "VERSION": "1.0\n",
    "LICENSE": "MIT\n",
    "demo/__init__.py": "",
    "extras/__init__.py": "",
    "extras/tune.py": "FAST = True\n",
    "csrc/api.cpp": "int answer;\n",
    "vendor/README": "These files are from other projects, and each keeps its own licence.\n",
    **{
        path: f"// {path}\n"
        for path in (
            *("csrc/a.h", "csrc/b.h", "vendor/cute/layout.h", "vendor/cute/arch/mma.h"),
            *("vendor/tiles/a.h", "vendor/tiles/b.h", "vendor/tables/shapes.csv"),
        )
    },
}


def by_setuptools(files, folder):
    write_files(folder, files)
    command = [sys.executable, "setup.py", "-q", "build", "--build-lib", "out"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return {name: text for name, text in snapshot(folder / "out").items() if name[-3:] != ".so"}


def planned_files(recipe):
    plan = build_tools.plan(recipe)
    return {name: plan.sources.read(path) for name, path in plan.python_files.items()}


def test_the_wheel_gets_what_setuptools_would_put_in_it(adding, tmp_path):
    report = adding.add(COPYING)
    assert planned_files(adding.recipe) == by_setuptools(COPYING, tmp_path / "oracle")
    assert adding.recipe.files == {
        "build/wheel/demo_paths.pth": "demo_paths.pth",
        "csrc/*.h": "demo/include",
        "extras": "demo/extras",
        "vendor/README": "demo/ABOUT",
        "vendor/cute": "demo/include/cute",
        "vendor/tables": "demo/linked",
        "vendor/tiles": "demo/tiles",
    }
    [patch] = build_tools.plan(adding.recipe).patches
    written = {"build/wheel/demo_paths.pth", "demo/__init__.py", "demo/blob.bin", "demo/version.py"}
    assert set(patch.files) == written
    assert (adding.recipe.library.defines, notes_on_the_fork(report)) == (("LATE=1",), [])


def test_bump_follows_the_copies(adding, tmp_path):
    remote = Repository(adding.fork, COPYING)
    assert adding.run("--pin", "main", source=("--git", adding.fork)).code == 0
    path = adding.recipe.path
    path.write_text(path.read_text().replace('"vendor/cute" =', '"./vendor/cute/" ='))
    later = {
        path.replace("vendor/cute", "3rdparty/cute"): text.replace('"vendor/cute', '"3rdparty/cute')
        for path, text in COPYING.items()
    } | {"VERSION": "1.1\n", "3rdparty/cute/new.h": "// new\n"}
    shutil.rmtree(adding.fork / "vendor/cute")
    remote.commit(later)
    bump = ("-C", adding.root, "bump", "demo", "--pin", "main", "--json")
    parsed = run_cli(*bump, "--dry-run").json
    assert any("the old pin's build wrote" in warning for warning in parsed["warnings"])
    assert "files.3rdparty/cute" in [edit["key"] for edit in parsed["recipe_edits"]]
    assert run_cli(*bump, "--read-build").code == 0
    assert planned_files(adding.recipe) == by_setuptools(later, tmp_path / "oracle")


def test_a_command_that_compiles_by_itself_is_stopped_and_reported(adding):
    script = (
        "import subprocess\nfrom setuptools.command.build_ext import build_ext\n"
        "class Make(build_ext):\n    def run(self): subprocess.run('cd csrc && make', shell=True)\n"
    )
    report = adding.add(FORK | {"setup.py": script + setup_py(more="cmdclass={'build_ext': Make}")})
    [note] = notes_on_the_fork(report)
    assert note.startswith("not checked: which files build_ext adds")
    assert "runs make" in note


def test_host_code_that_uses_the_toolkit_is_a_cuda_library_without_archs(adding):
    script = setup_py('CUDAExtension("demo._C", ["csrc/api.cpp", "csrc/answer.cpp"])')
    report = adding.add(FORK | {"setup.py": script})
    assert (report["backend"], report["archs"]) == ("cuda", [])
    plan = build_tools.plan(adding.recipe, build_tools.Options(arch="9.0"))
    assert (plan.archs, plan.cuda, plan.variant.version) == ((), "13.2", "1.0")
    assert [job.runner for job in build_tools.matrix(adding.root).smokes] == ["cuda"]


@pytest.mark.parametrize(
    ("entry", "phrase"),
    [
        ('"csrc/*.hpp" = "demo"', "matches nothing"),
        ('csrc = "../up"', "not a place"),
        ('csrc = "demo-1.0.dist-info"', "not a place"),
        ('"../csrc" = "demo"', "leaves the fork"),
        ('LICENSE = "demo"', "both a file and a folder"),
        ('LICENSE = "demo/a"\n"csrc/api.cpp" = "demo/a"', "ship as demo/a"),
    ],
)
def test_bad_entries(workspace, entry, phrase):
    workspace.recipe_path.write_text(f"{workspace.recipe_path.read_text()}[files]\n{entry}\n")
    assert workspace.run("plan").refused(2, phrase)


PATHS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join)
FILES = st.builds("{}/{}".format, PATHS, st.sampled_from(["x.h", "y.h", "x.txt", "[z].h"]))


@given(st.dictionaries(FILES, st.sampled_from([b"", b"1", b"2", b"3" * 99]), min_size=1), st.data())
def test_entries_ship_only_what_the_build_did(files, data):
    tree, in_wheel = Tree(Path()).edited(files), {}
    for source, place, ending in data.draw(
        st.lists(st.tuples(PATHS, PATHS, st.sampled_from(["", ".h"])))
    ):
        taken = (path for path in files if path.startswith(f"{source}/") and path.endswith(ending))
        in_wheel |= {place + path[len(source) :]: files[path] for path in taken}
    entries, copied = find_copies(in_wheel, in_wheel, tree)
    shipped = [p for entry in entries.items() for p in mapped_files(tree, PathIndex(files), *entry)]
    assert all(in_wheel[name] == files[path] for name, path in shipped)
    assert {name for name, _ in shipped} == copied
