"""CI jobs, and the versions of variants."""

import json

import pytest
from packaging.version import Version

from helpers.git import Repository
from helpers.workspace import run_cli

VARIANTS = [
    {"cuda": "12.9"},
    {"archs": ["90a"]},
    {"archs": ["9.0a"]},
    {"archs": ["100a", "90a"]},
    {"features": ["extra"]},
]


@pytest.fixture
def gpu(workspace):
    workspace.write_fork({"csrc/a.cu": "", "extra/b.cu": ""})
    workspace.recipe(
        library={"backend": "cuda", "archs": ["90a", "100a"]},
        units=[
            {"sources": ["csrc/*.cpp", "csrc/*.cu"]},
            {"sources": ["extra/*.cu"], "feature": "extra"},
        ],
        features={"extra": {"description": "More."}},
        variants=VARIANTS,
    )
    return workspace


def matrix(workspace, *options):
    run = run_cli("-C", workspace.root, "matrix", "--json", *options)
    assert run.code == 0, run.err
    return run.json


def test_each_distinct_wheel_is_built_once_and_smoked_on_each_arch(gpu):
    jobs = matrix(gpu)
    default, older, hopper, extra = jobs["builds"]
    assert (hopper["archs"], len(jobs["smokes"])) == (["sm_90a"], 7)
    assert {(s["arch"], s["runner"]) for s in jobs["smokes"]} == {
        ("sm_90a", "sm_90"),
        ("sm_100a", "sm_100"),
    }
    version = {job["name"]: Version(job["version"]) for job in jobs["builds"]}
    for custom in (hopper, extra):
        assert version[older["name"]] < version[custom["name"]] < version[default["name"]]
    for job in jobs["builds"]:
        arguments = [word for word in job["arguments"] if word != "--locked"]
        assert gpu.plan(*arguments)["version"] == job["version"]


def test_only_the_default_build_has_the_plain_version(gpu):
    assert gpu.plan()["version"] == gpu.plan("--arch=90a", "--label=never")["version"] == "1.0"
    assert gpu.plan("--cuda=12.9")["version"] == "1.0+cuda.12.9.full"


def test_jobs_without_a_runner_are_listed_apart(gpu):
    jobs = matrix(gpu, "--runners=sm_90")
    assert {job["arch"] for job in jobs["smokes"]} == {"sm_90a"}
    assert {job["arch"] for job in jobs["no_runner"]} == {"sm_100a"}
    lines = run_cli("-C", gpu.root, "matrix", "--github", "--runners=").out.splitlines()
    outputs = {key: json.loads(value) for key, value in (line.split("=", 1) for line in lines)}
    assert outputs == {"builds": jobs["builds"], "smokes": []}


@pytest.mark.parametrize(
    ("path", "recipes"),
    [
        ("README.md", []),
        ("fork/csrc/answer.cpp", ["demo", "other"]),
        ("kernels/other/notes.txt", ["other"]),
        ("patches/demo/notes.txt", ["demo"]),
    ],
)
def test_changed_since(workspace, path, recipes):
    other = workspace.recipe_path.read_text().replace('name = "demo"', 'name = "other"')
    workspace.write({"kernels/other/kernel.toml": other})
    repository = Repository(workspace.root)
    base = repository.commit({})
    repository.commit({path: "changed"})
    assert [j["recipe"] for j in matrix(workspace, "--changed-since", base)["builds"]] == recipes


def test_bad_input(gpu):
    def refused(*options, words):
        return run_cli("-C", gpu.root, "matrix", *options).refused(2, words)

    assert refused("--changed-since=main", words="not in a git repository")
    Repository(gpu.root).commit({})
    assert refused("--changed-since=--nope", words="is unknown here")
    gpu.write({"kernels/twin/kernel.toml": gpu.recipe_path.read_text()})
    assert refused(words="demo and twin would both build")
    gpu.recipe(variants=[{"features": ["nope"]}])
    assert refused("demo", words="variants[0]")
