"""The JSON schema is checked by the jsonschema library, and compared with the loader."""

import json

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from build_tools import InputError
from build_tools._recipe.load import parse_recipe
from build_tools._recipe.schema import recipe_schema

from helpers import REPOSITORY
from helpers.workspace import run_cli

VALIDATOR = Draft7Validator(recipe_schema())
RECIPES = [*REPOSITORY.glob("kernels/*/kernel.toml"), *REPOSITORY.glob("tests/**/kernel.toml")]
GOOD = f"""format = 1
[wheel]
name = "demo"
version = "1.0"
[source]
git = "https://example.org/demo.git"
commit = "{"ab" * 20}"
[library]
module = "demo._C"
backend = "cuda"
[[units]]
sources = ["csrc/*.cu"]
"""


def verdicts(text):
    try:
        loads = bool(parse_recipe(REPOSITORY / "kernels/demo/kernel.toml", text))
    except InputError:
        loads = False
    return {"loader": loads, "schema": VALIDATOR.is_valid(tomlkit.parse(text).unwrap())}


def test_it_is_a_valid_schema_with_what_editors_show():
    Draft7Validator.check_schema(recipe_schema())
    library = recipe_schema()["properties"]["library"]
    assert library["required"] == ["module", "backend"]
    assert all(key["description"] for key in library["properties"].values())
    std = library["properties"]["std"]
    assert (std["default"], std["enum"]) == ("c++17", ["c++17", "c++20", "c++23"])


def test_the_command_prints_the_copy_in_docs():
    copy = (REPOSITORY / "docs/recipe.schema.json").read_text()
    assert run_cli("schema").out == copy, "run scripts/write_reference.py"
    assert run_cli("schema", "--json").json == json.loads(copy)


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.parent.name)
def test_every_recipe_in_the_repository_is_accepted(path):
    VALIDATOR.validate(tomlkit.parse(path.read_text()).unwrap())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"1.0"', "1.0"),
        ('["csrc/*.cu"]', '"csrc/*.cu"'),
        ("[[units]]", "[units]"),
        ("commit = ", "submodule = true\n# "),
        ("ab" * 20, "AB" * 20),
        ("[wheel]", "features.fast-path = {}\n[wheel]"),
    ],
)
def test_both_accept(old, new):
    assert verdicts(GOOD.replace(old, new)) == {"loader": True, "schema": True}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("format = 1", "format = 2"),
        ("format = 1", ""),
        ("[library]", "[libary]"),
        ("[library]", "[library]\nincludes = []"),
        ('module = "demo._C"', ""),
        ('"cuda"', '"cudo"'),
        ('"demo"', '"-demo"'),
        ('"1.0"', "true"),
        ("ab" * 20, "abc1234"),
        ("commit = ", "# "),
        ("git = ", "# "),
        ("git = ", "pypi = 'demo'\n# "),
        ("[source]", '[source]\npath = "fork"'),
        ("[source]", '[source]\nsubmodule = "yes"'),
        ("[library]", "[library]\nbatch = 1.5"),
        ("[library]", "[library]\nbatch = 0"),
        ("[library]", "[library]\narchs = [[90]]"),
        ("[[units]]", "[[units]]\nmemory_gb = 0"),
        ("[[units]]", '[[units]]\nlanguage = "rust"'),
        ("sources = ", "# "),
        ("[wheel]", 'features."a b" = {}\n[wheel]'),
        ("[wheel]", "features.fast = true\n[wheel]"),
        ("[wheel]", 'operators.f.aliases = { first = "out" }\n[wheel]'),
    ],
)
def test_both_refuse(old, new):
    assert old in GOOD
    assert verdicts(GOOD.replace(old, new)) == {"loader": False, "schema": False}


VALUES = st.booleans() | st.integers(-1, 99) | st.sampled_from([0.5, "a", "1.0", "a/b", "c", {}])


@given(st.data(), VALUES | st.lists(VALUES, max_size=2))
def test_an_editor_marks_nothing_that_loads(data, value):
    table = data.draw(st.sampled_from(["wheel", "library", "toolchain"]))
    keys = list(VALIDATOR.schema["properties"][table]["properties"])
    document = tomlkit.parse(GOOD).unwrap()
    document.setdefault(table, {})[data.draw(st.sampled_from(keys))] = value
    assert verdicts(tomlkit.dumps(document)) != {"loader": True, "schema": False}
