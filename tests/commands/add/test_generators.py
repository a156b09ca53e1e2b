"""`add` turns the scripts that a fork's build starts into `[[generate]]`, and `bump` follows."""

import subprocess
import sys

import pytest

import build_tools

from helpers import snapshot, write_files
from helpers.adding import notes_on_the_fork
from helpers.git import Repository
from helpers.workspace import FORK, run_cli

GENERATOR = """import os, sys
for size in open("sizes.txt").read().split():
    with open(f"{sys.argv[1]}/size{size}.cpp", "w") as unit:
        unit.write(f"int size{size}() {{ return {os.environ.get('SCALE', 1)}; }}\\n")
"""
SETUP = """import glob, os, subprocess, sys
from setuptools import Extension, setup
os.makedirs("csrc/gen")
{start}
sources = sorted(glob.glob("csrc/**/*.cpp", recursive=True))
setup(name="demo", version="1.0", packages=["demo"], ext_modules=[Extension("demo._C", sources)])
"""
START = 'subprocess.check_call([sys.executable, "tools/gen.py", os.path.abspath("csrc/gen")])'
GENERATING = FORK | {"tools/gen.py": GENERATOR, "sizes.txt": "64 128"}
MKDIR = ("mkdir", "-p", "csrc/gen")


def units_by_setup_py(files, folder):
    write_files(folder, files)
    subprocess.run([sys.executable, "setup.py", "--name"], cwd=folder, check=True)
    return {name: text for name, text in snapshot(folder).items() if name.endswith(".cpp")}


def planned_units(recipe):
    plan = build_tools.plan(recipe)
    return {unit.source: plan.sources.read(unit.source) for unit in plan.units}


@pytest.mark.parametrize(
    ("start", "run"),
    [
        (
            'os.system("SCALE=3 python3 tools/gen.py csrc/gen")',
            ("python", "tools/gen.py", "csrc/gen"),
        ),
        ('subprocess.run(["/bin/sh", "tools/gen.sh"])', ("sh", "tools/gen.sh")),
    ],
)
def test_a_script_becomes_a_command(adding, tmp_path, start, run):
    files = GENERATING | {"tools/gen.sh": "python3 tools/gen.py csrc/gen\n"}
    files["setup.py"] = SETUP.format(start=start)
    report = adding.add(files)
    assert [command.run for command in adding.recipe.generate] == [MKDIR, run]
    assert (notes_on_the_fork(report), list(adding.root.glob("patches/*/*"))) == ([], [])
    assert planned_units(adding.recipe) == units_by_setup_py(files, tmp_path / "oracle")


def test_output_that_setup_py_edits_goes_into_the_patch(adding, tmp_path):
    edit = '\nopen("csrc/gen/size64.cpp", "a").write("// edited\\n")'
    files = GENERATING | {"setup.py": SETUP.format(start=START + edit)}
    [note] = notes_on_the_fork(adding.add(files))
    assert "tools/gen.py csrc/gen` writes other files" in note
    assert adding.recipe.generate == ()
    assert planned_units(adding.recipe) == units_by_setup_py(files, tmp_path / "oracle")


def test_generated_code_follows_a_bump(adding, tmp_path):
    first = GENERATING | {"setup.py": SETUP.format(start=START)}
    remote = Repository(adding.fork, first)
    assert adding.run("--pin", "main", source=("--git", adding.fork)).code == 0

    def bump(*options):
        return run_cli("-C", adding.root, "bump", "demo", "--pin", "main", *options)

    second = {
        p.replace("tools/", "codegen/"): t.replace("tools/", "codegen/") for p, t in first.items()
    }
    second["sizes.txt"] = "128 256"
    remote.commit(second | {"tools/gen.py": None})
    assert bump().code == 0
    assert planned_units(adding.recipe) == units_by_setup_py(second, tmp_path / "second")
    assert "csrc/gen/size256.cpp" in build_tools.load_lock(adding.recipe).units

    third = second | {
        "codegen/gen.py": GENERATOR.replace("argv[1]", "argv[2]"),
        "setup.py": second["setup.py"].replace('gen.py", ', 'gen.py", "--out", '),
    }
    remote.commit(third)
    before = snapshot(adding.root)
    refused = bump()
    assert (refused.code, snapshot(adding.root)) == (1, before)
    assert "IndexError" in refused.out + refused.err
    assert bump("--read-build").code == 0
    assert planned_units(adding.recipe) == units_by_setup_py(third, tmp_path / "third")


@pytest.mark.full
def test_a_package_that_the_script_needs_is_required_and_locked(adding):
    script = "from mako.template import Template\n"
    script += 'open("csrc/gen/a.h", "w").write(Template("${6 * 7}").render())'
    adding.write(FORK | {"tools/gen.py": script, "setup.py": SETUP.format(start=START)})
    result = run_cli("-C", adding.root, "add", "demo", "--path", adding.fork, "--no-check")
    assert result.code == 0, result.err
    assert adding.recipe.generate[-1].requires == ("mako",)
    assert build_tools.plan(adding.recipe).sources.read("csrc/gen/a.h") == b"42"
    locked = build_tools.load_lock(adding.recipe).toolchains
    [packages] = (pinned.packages for name, pinned in locked.items() if "generate" in name)
    assert any("/mako-" in file for file in packages)
