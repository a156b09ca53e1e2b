"""The same inputs give the same bytes, and a wheel says what they were."""

import json
import os
import shutil
import zipfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

import build_tools

from helpers import REPOSITORY, SHARED_CACHE
from helpers.bump import Pinned
from helpers.released import has_released_keys
from helpers.wheels import PROBES
from helpers.workspace import ANSWER, Workspace, run_cli

# Each of these has put a path, a time or a random name into some build.
TELLTALES = """
namespace { __global__ void hidden(int* x) { *x = __LINE__; } }
static __device__ int counter;
__global__ void count() { ++counter; }
void launch(int* x) { hidden<<<1, 1>>>(x); }
const char* origin() { return __FILE__ " " __DATE__ " " __TIME__ " " __TIMESTAMP__; }
"""


def other_cache(folder):
    folder.mkdir(parents=True)
    for shared in ("toolchains", "downloads"):
        (folder / shared).symlink_to(SHARED_CACHE / shared)
    return folder


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    root = tmp_path_factory.mktemp("reproducing")
    fork = Pinned(Workspace(root / "workspace"), root / "remote")
    fork.pin(
        {"csrc/telltales.cu": TELLTALES, "csrc/k.cu": (PROBES / "audit/kernels.cu").read_text()},
        library={"backend": "cuda", "archs": ["90a", "100a"]},
        units=[{"sources": ["csrc/*.cpp", "csrc/*.cu"]}],
    )
    fork.patch({"csrc/answer.cpp": ANSWER.replace("42", "43")})
    shutil.copy(REPOSITORY / "kernels/example_cuda/kernel.lock", fork.workspace.lock_path)
    script = os.fsdecode(b"kernels/demo/python/caf\xe9.sh")  # a mode and a name to carry
    fork.workspace.write({script: ""})
    (fork.workspace.root / script).chmod(0o755)
    fork.wheel = fork.workspace.build()
    return fork


def test_a_rebuild_elsewhere_with_one_job_and_another_umask_has_the_same_bytes(fork, tmp_path):
    cache, umask = other_cache(tmp_path / "another/cache"), os.umask(0o077)
    try:
        options = ("--source", fork.remote.path, "--cache", cache, "-j1", "--out", tmp_path)
        run = run_cli("rebuild", fork.wheel.path, *options, "--json")
    finally:
        os.umask(umask)
    assert (run.code, run.json["differing"]) == (0, [])
    assert (tmp_path / fork.wheel.path.name).read_bytes() == fork.wheel.path.read_bytes()


@pytest.mark.full
def test_a_rebuild_names_a_member_that_was_changed_afterwards(warm, tmp_path):
    wheel = warm.build().path
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("demo/added.py", "")
    assert run_cli("rebuild", wheel).refused(2, "--source")
    run = run_cli("rebuild", wheel, "--source", warm.fork, "--json")
    assert (run.code, run.json["differing"]) == (1, ["demo/added.py"])
    assert has_released_keys("compiling", "rebuild", run.json)
    warm.write_fork({"csrc/answer.cpp": ""})
    assert run_cli("rebuild", wheel, "--source", warm.fork).refused(2, "is not the source")


def test_the_sbom_is_valid_and_has_the_pin_patches_and_toolchain(fork):
    text = (fork.wheel.site / "demo-1.0.dist-info/sboms/kernel-wheels.cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    sbom, lock = json.loads(text), build_tools.load_lock(fork.workspace.load())
    source, patch = sbom["components"]
    assert source["version"] == fork.remote.head
    assert {patch["name"]: patch["hashes"][0]["content"]} == lock.patches
    tools = sbom["metadata"]["tools"]["components"]
    assert {tool["hashes"][0]["content"] for tool in tools if "hashes" in tool} == set(
        fork.wheel.record["toolchain"]["packages"].values()
    )


def test_no_path_of_the_build_is_in_the_wheel(fork, cache):
    places = [fork.workspace.root.parent, cache, SHARED_CACHE, REPOSITORY]
    [inputs] = fork.wheel.site.rglob("*.zip")
    for path in (fork.wheel.path, inputs):
        with zipfile.ZipFile(path) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        assert [place for place in places if bytes(place) in content] == []


def test_a_wheel_that_fails_its_audit_is_not_delivered(warm):
    warm.recipe(wheel={"max_size_mb": 0.01})
    assert warm.run("build").refused(1, "over the limit of 0.01 MB", "Largest: demo/")
    assert warm.wheels == []


def test_a_breaking_operator_fails_against_the_old_wheel(warm, tmp_path):
    old = warm.build("--out", tmp_path).path
    api = (warm.fork / "csrc/api.cpp").read_text()
    warm.write_fork({"csrc/api.cpp": api.replace('"answer"', '"reply"')})
    audit = ("audit", warm.build("--timings").path, "--against", old)
    run = run_cli(*audit)
    assert (run.code, "answer breaks its callers: it is gone" in run.out) == (1, True)
    assert has_released_keys("compiling", "audit --against", run_cli(*audit, "--json").json)
    assert has_released_keys("compiling", "build --timings", warm.last.json)


@pytest.mark.full
def test_cold_builds_of_hopper_fp8_in_two_folders(tmp_path):
    hashes = set()
    for jobs, place in enumerate((tmp_path / "one", tmp_path / "two/deeper"), start=1):
        shutil.copytree(REPOSITORY / "kernels/hopper_fp8", place / "kernels/hopper_fp8")
        options = build_tools.Options(cache=other_cache(place / "cache"))
        recipe = build_tools.load_recipe("hopper_fp8", place)
        hashes.add(build_tools.build(recipe, options, locked=True, jobs=jobs).sha256)
    assert len(hashes) == 1
