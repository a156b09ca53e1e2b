"""A vendor is one folder and one line. These tests add tests/backends/toy to a copy of the tool."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers import REPOSITORY
from helpers.workspace import ANSWER

MARK = """
#define TEXT(archs) #archs
#define EXPANDED(archs) TEXT(archs)
__attribute__((used, retain, section(".toy_code"))) const char archs[] = EXPANDED(TOY_ARCHS);
"""
OTHER_VENDORS = re.compile(
    r"(?i)rocm|ascend|huawei|gfx|(?<![a-z])(hip(cc|config)?|cann|npu|amd(gpu|hip64)?)(?![a-z]|64)"
)


def tool_with_toy_backend(folder):
    package = shutil.copytree(REPOSITORY / "build_tools", folder / "build_tools")
    shutil.copytree(Path(__file__).with_name("toy"), package / "_backends/toy")
    model = package / "_recipe/model.py"
    model.write_text(model.read_text().replace("\nBACKENDS = (", '\nBACKENDS = ("toy", '))
    flags = package / "_build/compile/commands.py"  # this bridge then compiles three times faster
    flags.write_text(flags.read_text().replace('_BRIDGE_FLAGS = ("-O2"', '_BRIDGE_FLAGS = ("-O0"'))
    return folder


def python(folder, *arguments, **variables):
    command, env = [sys.executable, *arguments], os.environ | variables
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_a_toy_backend_plans_builds_audits_and_loads(warm, tmp_path):
    tool = tool_with_toy_backend(tmp_path / "tool")

    def run(*arguments, **variables):
        return python(tool, "-m", "build_tools", "-C", warm.root, *arguments, **variables)

    warm.write_fork({"csrc/answer.cpp": None, "csrc/answer.toy": ANSWER + MARK})
    library = {"backend": "toy", "archs": ["toy1", "toy2"]}
    warm.recipe(library=library, units=[{"sources": ["csrc/*"]}])
    plan = json.loads(run("plan", "demo", "--json", TOY_ARCHS="Slide Rule").stdout)
    assert (plan["archs"], plan["devices"][0]["products"]) == (["toy2"], "Slide Rule")
    assert "is the cuda target sm_90a" in run("plan", "demo", "--arch", "H100").stderr

    built = run("build", "demo")
    assert built.returncode == 0, built.stderr
    wheel = built.stdout.strip()
    audit = json.loads(run("audit", wheel, "--json", "--device", "toy3").stdout)
    assert audit["archs"] == audit["devices"] == ["toy1", "toy2"]
    assert "no code for the device toy3" in audit["findings"][0]["message"]

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    script = """
import os
try:
    import demo
except ImportError as error:
    print(error)
os.environ["TOY_RUNTIME"] = "1"
import demo
print(demo.answer())
"""
    loaded = python(tmp_path / "site", "-c", script)
    assert loaded.stdout == "demo 1.0 needs the toy runtime.\n42\n", loaded.stderr


def test_few_files_outside_the_backends_name_rocm_or_ascend():
    package = REPOSITORY / "build_tools"
    elsewhere = ("_backends", "bridge", "runtime", "_selftest")  # the last three ship in wheels
    paths = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    own = (path for path in paths if path.parts[0] not in elsewhere and path.suffix != ".pyc")
    naming = [str(path) for path in own if OTHER_VENDORS.search((package / path).read_text())]
    assert len(naming) <= 4, naming
    assert len(list(package.glob("*.py"))) <= 6
