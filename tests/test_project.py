"""The docs and the layout say what the code does."""

import re
import runpy

import pytest

import build_tools
from build_tools._cli.main import make_parser

from helpers import REPOSITORY

DOCS = REPOSITORY / "docs"


def test_recipe_reference_is_current():
    script = runpy.run_path(REPOSITORY / "scripts/write_reference.py")
    page = (DOCS / "recipes.md").read_text()
    assert "| `memory_gb` |" in page
    assert script["updated"](page) == page, "run scripts/write_reference.py"


def test_the_example_recipe_in_the_docs_can_be_planned(workspace):
    recipe = re.search(r"```toml\n(.*?)```", (DOCS / "recipes.md").read_text(), re.DOTALL)[1]
    workspace.recipe_path.write_text(
        re.sub(r"git = .*\ncommit = .*", 'path = "../../fork"', recipe)
    )
    workspace.write_fork(dict.fromkeys(["csrc/api/a.cpp", "csrc/sm90/a.cu", "csrc/sm100/a.cu"], ""))
    assert workspace.plan()["archs"] == ["sm_90a", "sm_100a", "sm_103a"]


def test_every_option_and_json_key_is_documented(workspace):
    page = "".join((DOCS / name).read_text() for name in ("cli.md", "json.md", "python-api.md"))
    [commands] = make_parser()._subparsers._group_actions
    options = {o for command in commands.choices.values() for o in command._option_string_actions}
    functions = {name for name in build_tools.__all__ if name[0].islower()}
    names = (options - {"-h", "--help"}) | set(workspace.plan()) | functions
    assert [name for name in names if f"`{name}" not in page] == []


@pytest.mark.parametrize(
    "page", [REPOSITORY / "README.md", *DOCS.glob("*.md")], ids=lambda p: p.name
)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https://)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
