"""Relocatable device code, from `add` to the GPU. cuobjdump is the oracle for what was linked."""

import re

import pytest

import build_tools

from helpers.wheels import PROBES


@pytest.fixture(scope="module")
def wheel(wheel_of):
    return wheel_of("linked", "linked")


def test_add_keeps_the_flag(tmp_path):
    choices = build_tools.AddOptions(path=PROBES / "relocatable", no_check=True, dry_run=True)
    plan = build_tools.add("linked", choices, workspace=tmp_path).plan
    assert plan.recipe.library.cuda_flags == ("-rdc=true",)
    assert [dropped.arch.name for dropped in plan.dropped_archs] == ["compute_90"]
    with pytest.raises(build_tools.InputError, match="not linked for compute_90"):
        build_tools.plan(plan.recipe, build_tools.Options(arch="compute_90"))


def test_each_arch_has_the_units_linked_together(wheel):
    images = re.split(r"Fatbin elf code:\n=+\narch = ", wheel.cuobjdump("-symbols"))[1:]
    symbols = {image.split()[0]: image for image in images}
    assert symbols.keys() == set(build_tools.audit(wheel.path).archs) == {"sm_80", "sm_90"}
    for arch, listed in symbols.items():
        assert re.search(r"STT_FUNC(?!.* U ).* _Z6scaledf\n", listed)
        assert ("_Z6nestedPfi" in listed) == (arch == "sm_90")
    assert b"/toolchains/" not in wheel.library.read_bytes()


@pytest.mark.gpu
def test_kernels_reach_other_units_on_gpu(wheel):
    import torch

    calls = "linked.scale_(x)" + (
        "; linked.nested_(x)" * (torch.cuda.get_device_capability()[0] == 9)
    )
    code = f"import linked, torch; x = torch.arange(4.0).cuda(); {calls}; print(x.tolist())"
    expected = 3 * torch.arange(4.0) + 0.5
    expected = 3 * expected + 0.5 if "nested" in calls else expected
    assert wheel.python(code, forked=False) == str(expected.tolist())
