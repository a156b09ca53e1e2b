import os
import pty
import sys

from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._util.credentials import redact

from helpers.wheels import output_of
from helpers.workspace import run_cli


def test_help_imports_no_dependency():
    program = """
import sys
from build_tools._cli.main import make_parser
make_parser().format_help()
print(sorted({"tomlkit", "rich", "rattler", "unearth", "packaging", "torch"} & set(sys.modules)))
"""
    assert output_of(sys.executable, "-c", program).strip() == "[]"


def test_every_public_name_exists():
    assert all(getattr(build_tools, name) for name in build_tools.__all__)
    assert not hasattr(build_tools, "nothing")


def test_failure_under_json_is_json_too(workspace):
    result = workspace.run("plan", "--json", "--policy", "family")
    assert result.json == {"ok": False, "error": result.err[7:-1], "exit_code": 2}


def test_no_command_is_bad_input():
    assert run_cli().refused(2, "COMMAND")


def test_file_names_cannot_send_escape_codes_to_the_terminal(workspace):
    workspace.patch("", "\x1b[2J\n::error::x.patch")
    said = workspace.run("plan").err
    assert "\x1b" not in said
    assert "\n::error" not in said


@given(st.text("abcXYZ019%_-.:@", min_size=1))
def test_credentials_are_hidden(secret):
    assert redact(f"at https://{secret}@example.org/x, ok") == "at https://***@example.org/x, ok"
    assert redact(f"'https://example.org/x?k={secret}'") == "'https://example.org/x?***'"


def test_ci_gets_plain_lines_that_fold(warm, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    result = warm.run("build")
    assert result.out.strip().endswith(".whl")
    assert result.err.count("::group::") == result.err.count("::endgroup::") == 4
    assert "\x1b" not in result.err


def test_terminal_gets_a_bar_with_time_left(warm):
    warm.write_fork({f"csrc/{n}.cpp": "#include <torch/extension.h>\n" for n in range(3)})
    ours, theirs = pty.openpty()
    variables = {**os.environ, "CI": "", "TERM": "xterm", "COLUMNS": "100"}
    run = warm.spawn("build", stderr=theirs, env=variables)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
    except OSError:  # how a terminal says that it was closed
        os.close(ours)
    assert run.communicate()[0].strip().endswith(".whl")
    assert "━" in shown.decode()
    assert "s left" in shown.decode()


def test_doctor_tells_optional_from_needed(workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDACXX", str(tmp_path / "nvcc"))
    result = run_cli("-C", workspace.root, "doctor", "--json", "--cache", tmp_path / "new")
    statuses = {check["name"]: check["status"] for check in result.json["checks"]}
    assert (result.code, statuses["system nvcc"], statuses["recipe demo"]) == (0, "absent", "ok")
    assert not (tmp_path / "new").exists()

    monkeypatch.setenv("PATH", str(tmp_path))
    workspace.recipe_path.write_text("format = 1")
    result = run_cli("-C", workspace.root, "doctor")
    problems = [line.split()[1] for line in result.out.splitlines() if line.startswith("problem")]
    assert (result.code, problems) == (3, ["git", "recipe"])
