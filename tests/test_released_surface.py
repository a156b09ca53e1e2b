"""Whatever worked with a release still works. scripts/record_release.py makes the records."""

import dataclasses
import shutil

import pytest
import tomlkit

import build_tools
from build_tools._cli import main

from helpers import REPOSITORY
from helpers.released import RELEASES, recorded
from surface import command_line, json_shapes, python_api, scenarios

RECIPES = [path for release in RELEASES for path in release.glob("kernels/*/kernel.toml")]
DISTRIBUTIONS = {"example": "demo_kernels", "example_cuda": "demo_kernels_cuda"}
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@each_release
def test_python_api(release):
    assert python_api.breaks(recorded(release, "python_api"), python_api.describe()) == []


@each_release
def test_command_line(release):
    assert command_line.breaks(recorded(release, "command_line"), command_line.describe()) == []


@each_release
def test_environment_variables_are_still_named_in_the_code(release):
    assert set(recorded(release, "variables")) <= command_line.upper_case_strings(REPOSITORY)


@pytest.mark.parametrize(
    "scenario",
    [*scenarios.QUICK, *(pytest.param(slow, marks=pytest.mark.full) for slow in scenarios.SLOW)],
)
def test_json_and_exit_codes(scenario, wheel_of, tmp_path):
    today = scenarios.shapes(
        scenario, tmp_path, lambda name: wheel_of(name, DISTRIBUTIONS[name]).path
    )
    # These builds have no finding, so the findings of `audit` show what one would look like.
    audit = today.get("audit --against", {})
    samples = [*today.values(), {f".wheels[].audit{place}": audit[place] for place in audit}]
    breaks = [
        f"{release.name}: {run}: {problem}"
        for release in RELEASES
        for run, shape in recorded(release, "json_shapes").get(scenario.__name__, {}).items()
        for problem in json_shapes.breaks(shape, json_shapes.with_items(today[run], samples))
    ]
    assert breaks == []


def contains(value, part):
    """Whether every value that a file gives has arrived."""
    if isinstance(part, dict):
        return all(contains(value[key], item) for key, item in part.items())
    if isinstance(part, list):
        return len(value) == len(part) and all(map(contains, value, part))
    return value == (part.rstrip("/") if isinstance(part, str) else part)


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: f"{path.parts[-4]}-{path.parts[-2]}")
def test_recipes_locks_and_patches_open(path, tmp_path):
    recipe = build_tools.load_recipe(
        path.parent.name, shutil.copytree(path.parents[2], tmp_path / "w")
    )
    assert contains(dataclasses.asdict(recipe), tomlkit.parse(path.read_text()).unwrap())
    lock = build_tools.load_lock(recipe)
    if recipe.lock_path.exists():
        written = tomlkit.parse(recipe.lock_path.read_text()).unwrap()
        assert contains(dataclasses.asdict(lock), written)
    _, results = build_tools.apply_patches(recipe, build_tools.Tree(tmp_path, (), {}, {}))
    assert {patch.name: patch.sha256 for patch in results} == (lock.patches if lock else {})


def test_a_lost_flag_is_noticed(monkeypatch):
    parser = main.make_parser()
    build = parser._subparsers._group_actions[0].choices["build"]
    build._actions.remove(build._option_string_actions["--locked"])
    build._option_string_actions["--reuse"].choices = ("wheels", "objects")
    build.add_argument("--needed", required=True)
    monkeypatch.setattr(main, "make_parser", lambda: parser)
    assert command_line.breaks(recorded(RELEASES[0], "command_line"), command_line.describe()) == [
        "kernel-wheels build --reuse no longer accepts none",
        "kernel-wheels build --locked is gone",
        "kernel-wheels build --needed is new and required",
    ]


def test_a_lost_argument_attribute_or_exit_code_is_noticed(monkeypatch):
    def load_recipe(workspace, name) -> build_tools.Recipe: ...
    def recipe_names() -> list[str]: ...

    monkeypatch.setitem(vars(build_tools), "load_recipe", load_recipe)
    monkeypatch.setitem(vars(build_tools), "recipe_names", recipe_names)
    monkeypatch.setattr(build_tools.InputError, "exit_code", 1)
    monkeypatch.delattr(build_tools.Tree, "read")
    assert set(python_api.breaks(recorded(RELEASES[0], "python_api"), python_api.describe())) == {
        "build_tools.load_recipe: the argument name has moved",
        "build_tools.load_recipe: the argument workspace has moved",
        "build_tools.load_recipe: the argument workspace no longer defaults to '.'",
        "build_tools.recipe_names: the argument workspace is gone",
        "build_tools.InputError.exit_code: it is no longer 2",
        "build_tools.Tree.read is gone",
    }


def test_a_lost_or_changed_json_key_is_noticed():
    old = json_shapes.describe(0, {"units": [{"source": "a.cu", "archs": ["sm_90"]}], "log": None})
    new = json_shapes.describe(1, {"units": [{"archs": [90], "added": 1}], "log": "build.log"})
    assert json_shapes.breaks(old, new) == [
        "exit code is 1, not 0",
        ".units[].source is gone",
        ".units[].archs[] is number, not string",
    ]
