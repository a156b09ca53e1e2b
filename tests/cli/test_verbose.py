"""`-v` shows every command that is run and every decision, on stderr only."""

import logging
import os
import pty
import re
import shlex
import subprocess
import sys

import pytest

from build_tools import backend
from build_tools._cli.main import make_parser

from helpers import REPOSITORY
from helpers.server import make_sdist
from helpers.workspace import FORK, run_cli


def logged_commands(stderr):
    return [shlex.split(line) for line in re.findall(r"(?m)^debug: run in /.*?: (.*)", stderr)]


@pytest.mark.parametrize(
    "words", [["-v", "plan", "demo"], ["plan", "--verbose", "demo"], ["plan", "demo", "-v"]]
)
def test_the_flag_may_come_anywhere_and_leaves_stdout_alone(pinned, words):
    verbose = run_cli("-C", pinned.workspace.root, *words, "--json")
    quiet = pinned.workspace.run("plan", "--json")
    assert "debug: " in verbose.err
    assert (quiet.out, quiet.err) == (verbose.out, "")


def test_every_command_has_the_flag():
    def parsers(parser):
        groups = parser._subparsers._group_actions if parser._subparsers else []
        return [parser, *(p for g in groups for c in g.choices.values() for p in parsers(c))]

    assert [p.prog for p in parsers(make_parser()) if "-v" not in p._option_string_actions] == []


def test_every_process_that_python_starts_is_shown(pinned, empty_cache, monkeypatch):
    pinned.remote.commit({"README.md": ""})
    started, real = [], subprocess.Popen.__init__

    def watched(self, command, *rest, **options):
        started.append([str(word) for word in command])
        real(self, command, *rest, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", watched)
    run = pinned.run("--pin", "main", "-v")
    assert (run.code, len(started) > 10) == (0, True)
    assert logged_commands(run.err) == started


def test_only_one_module_starts_processes():
    """Children and the code that ships in wheels cannot import it."""
    starts = re.compile(r"subprocess\.(Popen|run|call|check_\w+)\(|os\.(system|popen|spawn\w+)\(")
    package = REPOSITORY / "build_tools"
    found = (p.relative_to(package) for p in package.rglob("*.py") if starts.search(p.read_text()))
    standalone = {"children", "_selftest", "runtime"}
    assert [str(p) for p in found if not standalone & set(p.parts)] == ["_util/process.py"]


def test_requests_and_cache_decisions_are_shown(workspace, server, empty_cache, monkeypatch):
    for name in [n for n in os.environ if n.startswith("PIP_") or n.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{server.address}/simple/")
    digest = server.publish(make_sdist(FORK))
    workspace.recipe(source={"pypi": "demo", "version": "1.0", "sha256": digest})
    first, second = (workspace.run("plan", "-v").err for _ in range(2))
    assert re.findall(rf"HTTP \w+ http://{server.address}([^#\s]+)", first) == server.requests
    assert ("cache miss" in first, "cache hit" in first) == (True, False)
    assert ("cache miss" in second, "cache hit" in second) == (False, True)


def test_api_users_get_the_same_from_the_logger(pinned, empty_cache, caplog):
    with caplog.at_level(logging.DEBUG, "build_tools"):
        pinned.workspace.fetch()
    assert f"git -C {pinned.remote.path} ls-tree" in caplog.text
    assert "because that checkout has it" in caplog.text


@pytest.mark.parametrize(("value", "is_on"), [("", True), ("true", True), ("false", False)])
def test_the_backend_takes_it_as_a_config_setting(workspace, monkeypatch, capsys, value, is_on):
    monkeypatch.chdir(workspace.folder)
    assert backend.build_sdist(str(workspace.root), {"verbose": value}) == "demo-1.0.tar.gz"
    assert ("debug: the source of demo" in capsys.readouterr().err) == is_on


def test_a_line_is_printed_whole_above_the_progress_bar():
    program = """
from build_tools._cli.output import verbose_log
from build_tools._cli.reporters import make_reporter
from build_tools._util.reporter import log
with verbose_log(True), make_reporter().step("title"):
    log.debug("[bold] %s", "word " * 30)
"""
    ours, theirs = pty.openpty()
    variables = {**os.environ, "CI": "", "TERM": "xterm", "COLUMNS": "60"}
    subprocess.run([sys.executable, "-c", program], stderr=theirs, env=variables, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(theirs), os.close(ours)
    erase_line = "\r\x1b[2K"
    before, after = shown.split(f"{erase_line}debug: [bold] {'word ' * 30}\r\n")
    assert "━" in before
    assert "━" in after
