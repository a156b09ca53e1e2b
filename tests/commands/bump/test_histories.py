"""Properties of `bump` over generated histories. A fresh `add` at a commit is the reference."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings

import build_tools
from build_tools import AddOptions, BumpOptions, Options

from helpers import snapshot, write_files
from helpers.git import Repository
from helpers.histories import histories

OFFLINE = Options(offline=True)
COUNTS = [3, pytest.param(100, marks=pytest.mark.full)]


def for_examples(count, strategy, check):
    """Shrinking would take minutes, and the examples are small."""
    limits = {"phases": [Phase.generate], "suppress_health_check": list(HealthCheck)}
    settings(max_examples=count, **limits)(given(strategy)(lambda forks: check(forks)))()


class History:
    def __init__(self, parent, forks):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.remote, self.pins, files = Repository(self.folder / "remote"), [], {}
        for fork in forks:
            files = dict.fromkeys(p for p, text in files.items() if text is not None) | fork.files()
            self.pins.append(self.remote.commit(files))

    def added(self, index, name):
        choices = AddOptions(git=str(self.remote.path), pin=self.pins[index], no_check=True)
        build_tools.add("demo", choices, OFFLINE, workspace=self.folder / name)
        return self.folder / name

    def copy(self, workspace, name):
        return shutil.copytree(workspace, self.folder / name)

    def bump(self, workspace, index, **choices):
        recipe, before = build_tools.load_recipe("demo", workspace), snapshot(workspace)
        report = build_tools.bump(recipe, self.pins[index], BumpOptions(**choices), OFFLINE)
        assert report.ok or snapshot(workspace) == before
        assert report.ok or not choices.get("read_build"), report.as_text()
        return report.ok


def planned(workspace, with_include=True):
    plan = build_tools.plan(build_tools.load_recipe("demo", workspace), OFFLINE)
    units = {(u.module, u.source): (u.flags, with_include and u.include) for u in plan.units}
    return units, sorted(plan.python_files)


def unordered(plan):
    units, files = plan
    return {name: (sorted(flags), include) for name, (flags, include) in units.items()}, files


def add_own_settings(workspace):
    path = workspace / "kernels/demo/kernel.toml"
    text = path.read_text().replace("[library]\n", '[library]\n# Ours.\nmin_cuda = "12.4"\n')
    text = text.replace('"--use_fast_math"', '"--fmad=false"')
    path.write_text(text + '\n# Ours too.\n[[units]]\nsources = ["@binding/*.cpp"]\n')
    write_files(workspace, {"kernels/demo/binding/own.cpp": "int own;\n"})


@pytest.mark.parametrize("count", [2, COUNTS[1]])
def test_an_identical_tree_changes_only_the_pin(tmp_path, count):
    def check(forks):
        history = History(tmp_path, [*forks, *forks])
        workspace = history.added(0, "workspace")
        add_own_settings(workspace)
        path = workspace / "kernels/demo/kernel.toml"
        path.write_text(path.read_text().replace('version_scheme = "pin"\n', ""))
        diff = "--- a/README.md\n+++ b/README.md\n@@ -1 +1,2 @@\n {}+Patched\n"
        write_files(workspace, {"patches/demo/a.patch": diff.format(forks[0].files()["README.md"])})
        before = snapshot(workspace)
        for read_build in (False, True):
            copy = history.copy(workspace, str(read_build))
            assert history.bump(copy, 1, read_build=read_build)
            after = {p: text for p, text in snapshot(copy).items() if not p.endswith(".lock")}
            old, new = (pin.encode() for pin in history.pins)
            assert after == {name: before[name].replace(old, new) for name in after}

    for_examples(count, histories(1, most_changes=8), check)


@pytest.mark.parametrize("count", COUNTS)
def test_with_read_build_every_route_plans_like_a_fresh_add(tmp_path, count):
    def check(forks):
        history = History(tmp_path, forks)
        stepwise = history.added(0, "stepwise")
        direct = history.copy(stepwise, "direct")
        for workspace, index in ((stepwise, 1), (stepwise, 2), (direct, 2)):
            history.bump(workspace, index, read_build=True)
        assert planned(stepwise) == planned(direct) == planned(history.added(2, "fresh"))
        versions = {build_tools.load_recipe("demo", w).wheel.version for w in (stepwise, direct)}
        assert len(versions) == 1

    for_examples(count, histories(3), check)


@pytest.mark.parametrize("count", COUNTS[1:])
def test_with_read_build_an_edited_recipe_plans_the_same_by_either_route(tmp_path, count):
    def check(forks):
        history = History(tmp_path, forks)
        stepwise = history.added(0, "stepwise")
        add_own_settings(stepwise)
        direct = history.copy(stepwise, "direct")
        for workspace, index in ((stepwise, 1), (stepwise, 2), (direct, 2)):
            history.bump(workspace, index, read_build=True)
        if len({"--use_fast_math" in fork.nvcc for fork in forks}) == 1:  # else the edit is moot
            assert unordered(planned(stepwise)) == unordered(planned(direct))
        text = (stepwise / "kernels/demo/kernel.toml").read_text()
        assert "# Ours.\nmin_cuda" in text
        assert '# Ours too.\n[[units]]\nsources = ["@binding' in text

    for_examples(count, histories(3), check)


@pytest.mark.parametrize("count", COUNTS)
def test_without_it_every_route_stops_or_plans_like_a_fresh_add(tmp_path, count):
    def check(forks):
        history = History(tmp_path, forks)
        stepwise = history.added(0, "stepwise")
        direct = history.copy(stepwise, "direct")
        arrived = [direct] if history.bump(direct, 2) else []
        arrived += [stepwise] if history.bump(stepwise, 1) and history.bump(stepwise, 2) else []
        fresh = arrived and planned(history.added(2, "fresh"))
        assert [planned(workspace) for workspace in arrived] == [fresh] * len(arrived)

    for_examples(count, histories(3, most_changes=1), check)
