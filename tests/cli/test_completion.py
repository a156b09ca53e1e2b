"""Tab completion, typed into a real shell."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import REPOSITORY, write_files
from helpers.wheels import output_of
from helpers.workspace import run_cli

# Calls the function that the script registers, as bash does for the Tab key.
PRESS_TAB = """
eval "$(kernel-wheels completion bash)"
function=$(complete -p kernel-wheels | sed 's/.*-F \\([^ ]*\\).*/\\1/')
for COMP_LINE in "$@"; do
  COMP_POINT=${#COMP_LINE} COMP_TYPE=9
  "$function" kernel-wheels
  echo ${COMPREPLY[*]}
done
"""


@pytest.fixture
def shell(workspace, tmp_path):
    program = f'#!/bin/sh\nPYTHONPATH="{REPOSITORY}" exec "{sys.executable}" -m build_tools "$@"\n'
    write_files(tmp_path, {"bin/kernel-wheels": program, "other/kernels/far/kernel.toml": ""})
    (tmp_path / "bin/kernel-wheels").chmod(0o755)
    workspace.write({"kernels/dense/kernel.toml": ""})
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return {"cwd": workspace.root, "env": os.environ | {"PATH": path, "HOME": str(tmp_path)}}


def test_bash_completes_commands_flags_choices_and_recipes(shell):
    expected = {
        "kernel-wheels bu": "build bump",
        "kernel-wheels build de": "demo dense",
        "kernel-wheels build demo --reuse o": "objects",
        "kernel-wheels patch check --no-f": "--no-feature",
        "kernel-wheels -C ~/other patch edit f": "far",
        "kernel-wheels -C absent plan d": "",
    }
    printed = output_of("bash", "--norc", "-c", PRESS_TAB, "bash", *expected, **shell)
    assert dict(zip(expected, printed.splitlines(), strict=True)) == expected


@pytest.mark.skipif(not shutil.which("fish"), reason="needs fish")
def test_fish_completes_recipes(shell):
    script = "kernel-wheels completion fish | source; complete -C 'kernel-wheels plan de'"
    printed = output_of("fish", "--no-config", "-c", script, **shell)
    assert [line.split()[0] for line in printed.splitlines()] == ["demo", "dense"]


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_zsh_registers_the_script(shell):
    script = """autoload compinit; compinit -u
    eval "$(kernel-wheels completion zsh)"; echo $_comps[kernel-wheels]"""
    assert "argcomplete" in output_of("zsh", "-f", "-c", script, **shell)


def test_other_runs_do_not_import_the_library():
    command = [sys.executable, "-X", "importtime", "-m", "build_tools", "--version"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "build_tools._cli.main" in imports
    assert "argcomplete" not in imports


def test_an_unknown_shell_is_bad_input():
    assert run_cli("completion", "csh").refused(2, "bash")
