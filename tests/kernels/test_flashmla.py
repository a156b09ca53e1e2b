"""The shipped FlashMLA recipe and its patch, on the real archives."""

import re
import shutil

import pytest

import build_tools

from helpers import REPOSITORY, SHARED_CACHE
from helpers.wheels import Wheel
from helpers.workspace import Workspace, run_cli

CUTLASS_3_8 = {
    "pypi": "nvidia-cutlass",
    "version": "3.8.0.0",
    "sha256": "013147221a63500205da233ae02e6262463917f3fe39cb09efbca37bfd1c39f9",
    "only": ["cutlass_library/source/include"],
}
PROBE = """
#include <cute/tensor.hpp>
#include <cute/arch/tmem_allocator_sm100.hpp>
#if defined(__CUDA_ARCH__) && !defined(CUTE_ARCH_TCGEN05_TMEM_ENABLED)
#error CUTLASS has no tensor memory instructions on this arch
#endif
__global__ void probe() {
  __shared__ uint32_t address;
  cute::TMEM::Allocator1Sm().allocate(32, &address);
}
"""


@pytest.fixture(scope="module")
def recipe():
    return build_tools.load_recipe("flashmla", REPOSITORY)


def test_plan_has_the_units_of_the_lock_and_the_patch_is_skipped(recipe):
    plan = run_cli("-C", REPOSITORY, "plan", "flashmla", "--json").json
    assert plan["archs"] == ["sm_100a", "sm_103a"]
    assert [device["device"] for device in plan["devices"]] == ["10.0", "10.3"]
    assert (len(plan["units"]), len(plan["dropped"])) == (33, 2)
    matched = sorted(unit["source"] for unit in plan["units"] + plan["dropped"])
    lock = build_tools.load_lock(recipe)
    assert tuple(matched) == lock.units
    [patch] = plan["patches"]
    assert (patch["status"], patch["sha256"]) == ("not-needed", lock.patches[patch["name"]])
    assert "already contains CUTLASS_ARCH_MMA_SM103_SUPPORTED" in patch["detail"]


def test_every_function_that_the_fork_binds_is_an_operator(recipe):
    fork = build_tools.fetch(recipe)
    code = "".join(fork.read(p).decode() for p in fork.files if p.startswith("csrc/api/"))
    schemas = build_tools.load_lock(recipe).operators["default"]
    bound = re.findall(r'm\.def\("(\w+)"', code)
    assert sorted(bound) == sorted(re.search(r"::(\w+)", schema)[1] for schema in schemas)


@pytest.mark.full
def test_sm103_patch_is_what_lets_cutlass_3_8_compile(warm, tmp_path):
    old = Workspace(tmp_path)
    old.recipe(source=CUTLASS_3_8)
    include = "csrc/3rdparty/cutlass/include"
    shutil.copytree(old.fetch().root / CUTLASS_3_8["only"][0], warm.fork / include)
    warm.write_fork({"csrc/probe.cu": PROBE})
    warm.recipe(
        library={"backend": "cuda", "archs": ["sm_103a"]},
        units=[{"sources": ["csrc/*.cpp"]}, {"sources": ["csrc/probe.cu"], "include": [include]}],
    )
    assert warm.run("build").refused(1, "CUTLASS has no tensor memory instructions")

    shutil.copytree(REPOSITORY / "patches/flashmla", warm.root / "patches/demo")
    wheel = warm.build()
    assert wheel.record["patches"][0]["status"] == "applied"
    assert wheel.machine_code == {"sm_103a"}


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "archs", "absent"),
    [
        ({}, {"sm_100a", "sm_103a"}, 2),
        ({"features": {"dense": True}}, {"sm_100a", "sm_103a"}, 0),
        ({"policy": "family"}, {"sm_100f"}, 2),
    ],
    ids=["native", "dense", "family"],
)
def test_full_build(recipe, tmp_path, options, archs, absent):
    chosen = build_tools.Options(cache=SHARED_CACHE, **options)
    wheel = Wheel(build_tools.build(recipe, chosen, out=tmp_path, locked=True).wheel)
    assert wheel.machine_code == archs
    assert wheel.unstable_imports == []
    assert (len(wheel.record["operators"]), len(wheel.record["absent"])) == (8, absent)
    assert "py3-none-manylinux_2_28" in wheel.path.name
    assert sum("/licenses/" in name for name in wheel.names) == 2
