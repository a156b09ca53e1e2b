import re
import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools import InputError, Target, parse_targets
from build_tools._backends.cuda.targets import CAPABILITIES, CudaTarget
from build_tools._backends.parse import guess_backend
from build_tools._backends.rocm import targets as rocm
from build_tools._build import provision

from helpers import REPOSITORY
from helpers.rocm import compilers
from helpers.wheels import output_of

ALL_CUDA = [
    CudaTarget.of(number, variant, ptx)
    for number, row in CAPABILITIES.items()
    for variant in ("", "a", "f")
    for ptx in (False, True)
    if not variant or variant in row
]


def names(text, backend="cuda"):
    return [target.name for target in parse_targets(text, backend)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9.0a;10.0a", ["sm_90a", "sm_100a"]),
        ("90a,100a", ["sm_90a", "sm_100a"]),
        ("sm_90a  sm_100a;", ["sm_90a", "sm_100a"]),
        ("SM_90A", ["sm_90a"]),
        ("sm90a", ["sm_90a"]),
        ("90a-real", ["sm_90a"]),
        ("90-virtual", ["compute_90"]),
        ("8.6+PTX", ["sm_86", "compute_86"]),
        ('"8.0 8.6 +ptx"', ["sm_80", "sm_86", "compute_86"]),
        ("10.0f", ["sm_100f"]),
        ("100f,103a", ["sm_100f", "sm_103a"]),
        ("9.0\u00a090", ["sm_90"]),
    ],
)
def test_cuda_spellings(text, expected):
    assert names(text) == expected


@pytest.mark.parametrize(
    ("text", "backend", "advice"),
    [
        ("9.0.a", "cuda", "sm_90a"),
        ("8", "cuda", "sm_80"),
        ("10", "cuda", "sm_100"),
        ("1030", "cuda", "sm_103"),
        ("sm_90f", "cuda", "sm_90a"),
        ("90a,oops", "cuda", "'oops'"),
        ("native", "cuda", "Name each target"),
        ("Hopper", "cuda", "sm_90a"),
        ("gfx950", "cuda", "rocm target"),
        ("MI300X", "cuda", "rocm target gfx942"),
        ("H100", "rocm", "cuda target sm_90a"),
        ("H103", "cuda", "nvidia-smi"),
        ("MI900", "rocm", "rocminfo"),
        ("gfx940", "cuda", "gfx942"),
        ("gfxgfx942", "rocm", "Did you mean 'gfx942'"),
        ("gfx940", "rocm", "Did you mean 'gfx942'"),
        ("gfx942:xnack", "rocm", "xnack"),
        ("gfx942:xnack+:xnack-", "rocm", "twice"),
        ("Ascend910B", "ascend", "ambiguous"),
        ("310P", "ascend", "A2"),
        ("90a", "cpu", "no archs"),
        ("90," * 2000, "cuda", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_spellings_get_advice(text, backend, advice):
    with pytest.raises(InputError, match=advice):
        parse_targets(text, backend)


def test_rocm_features_are_kept():
    expected = ["gfx942:sramecc+:xnack-", "gfx950"]
    assert names("gfx942:sramecc+:xnack-;gfx950", "rocm") == expected
    assert names("GFX942:xnack-:sramecc+ gfx950", "rocm") == expected


def test_ascend_socs_become_generations():
    assert names("910B3 Ascend910B4-1 Ascend910_9382 Ascend950PR_9599", "ascend") == [
        "A2",
        "A3",
        "A5",
    ]


@pytest.mark.parametrize(
    ("name", "runs", "does_not"),
    [
        ("sm_80", [80, 86, 89], [75, 87, 90]),
        ("sm_87", [87], [86, 89]),
        ("compute_80", [80, 87, 110], [75]),
        ("compute_87", [87, 89], [86]),
        ("sm_86", [86, 89], [80]),
        ("compute_86", [86, 90, 121], [80]),
        ("sm_90a", [90], [100]),
        ("compute_90a", [90], [100]),
        ("sm_100a", [100], [103]),
        ("sm_100f", [100, 103, 107], [101, 110, 120]),
        ("sm_101f", [101], [103]),
        ("sm_103f", [103, 107], [100]),
    ],
)
def test_which_devices_run_which_code(name, runs, does_not):
    [target] = parse_targets(name)
    assert [capability for capability in runs + does_not if target.runs_on(capability)] == runs


@given(st.lists(st.sampled_from(ALL_CUDA), unique=True), st.data())
def test_no_spelling_loses_a_target(targets, data):
    def spell(target):
        dotted = f"{target.number // 10}.{target.number % 10}{target.variant}"
        bare = f"{target.number}{target.variant}"
        forms = [f"{bare}-virtual"] if target.ptx else [dotted, bare, f"{bare}-real"]
        return data.draw(st.sampled_from([target.name, target.name.upper(), *forms]))

    separators = st.sampled_from([";", ",", " ", "  ", ", ", "\n"])
    text = "".join(spell(target) + data.draw(separators) for target in targets)
    assert list(parse_targets(text)) == targets


@given(
    st.text("0123456789.afsmgx_+-:;PT \u0663") | st.text(),
    st.sampled_from(["cuda", "rocm", "ascend"]),
)
def test_any_text_parses_to_canonical_names_or_is_refused(text, backend):
    try:
        parsed = names(text, backend)
    except InputError:
        return
    assert names(",".join(parsed), backend) == parsed


@pytest.mark.parametrize(
    ("text", "backend", "expected"),
    [
        ("H100", "cuda", ["sm_90a"]),
        ("a100 h200;B200,GB300", "cuda", ["sm_80", "sm_90a", "sm_100a", "sm_103a"]),
        ("NVIDIA H100 80GB HBM3", "cuda", ["sm_90a"]),
        ("NVIDIA A100-SXM4-80GB", "cuda", ["sm_80"]),
        ("7.5 GeForce RTX 4090 A10G 9.0", "cuda", ["sm_75", "sm_89", "sm_86", "sm_90"]),
        ("RTX 6000 Ada Generation, RTX A6000", "cuda", ["sm_89", "sm_86"]),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "cuda", ["sm_120a"]),
        ("Jetson AGX Orin", "cuda", ["sm_87"]),
        ("H100+PTX", "cuda", ["sm_90", "compute_90"]),
        ("MI300X mi355x MI250", "rocm", ["gfx942", "gfx950", "gfx90a"]),
        ("AMD Instinct MI325X, Radeon RX 7900 XTX", "rocm", ["gfx942", "gfx1100"]),
        ("910B 910C", "ascend", ["A2", "A3"]),
        ("Ascend 910B", "ascend", ["A2"]),
    ],
)
def test_product_names(text, backend, expected):
    assert names(text, backend) == expected


def test_a_device_name_gives_its_backend():
    named = {"cuda": "A100 8.7 90a 100f", "rocm": "MI300X gfx906 gfx9", "ascend": "A2 910B 310P"}
    for backend, devices in named.items():
        assert {guess_backend(device) for device in devices.split()} == {backend}


def test_cudaarchs_comes_after_the_other_variables(workspace, monkeypatch):
    workspace.write_fork({"csrc/kernel.cu": ""})
    workspace.recipe(library={"backend": "cuda", "archs": ["80"]}, units=[{"sources": ["csrc/*"]}])
    monkeypatch.setenv("CUDAARCHS", "86-real;90a")
    plan = workspace.plan()
    assert (plan["archs"], plan["requested_by"]) == (["sm_86", "sm_90a"], "CUDAARCHS")
    monkeypatch.setenv("CMAKE_CUDA_ARCHITECTURES", "89")
    assert workspace.plan()["archs"] == ["sm_89"]


def test_the_cuda_targets_match_nvcc():
    recipe = build_tools.load_recipe("example_cuda", REPOSITORY)
    pinned = build_tools.load_lock(recipe).toolchains["cuda-13.2-linux-64"]
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    found = provision.provisioned(recipe, pinned, cache).compilers
    allowed = set(re.findall(r"'((?:sm|compute)_\d+[af]?)'", output_of(found.device, "--help")))
    assert {t.name for t in ALL_CUDA if not t.lacking_in(found.cuda_version)} == allowed
    assert set(names(" ".join(allowed))) == allowed


def test_the_amd_processors_and_their_features_match_clang():
    script = runpy.run_path(REPOSITORY / "scripts/write_amd_processors.py")
    clang, ours = compilers().device, rocm.TABLE["processors"]
    assert set(names(" ".join(script["processors"](clang)), "rocm")) == set(ours)
    with_features = [":".join([p, *(f"{f}+" for f in row["features"])]) for p, row in ours.items()]
    options = [f"--offload-arch={name}" for name in names(" ".join(with_features), "rocm")]
    options += ["--no-default-config", "-xhip", "-nogpuinc", "-nogpulib"]
    output_of(clang, "-###", *options, "-c", "/dev/null")


def test_generic_amd_code_runs_on_its_family():
    assert rocm.RocmTargets().runs_on("gfx11-generic", Target("gfx1151"))
    assert rocm.RocmTargets().runs_on("gfx9-4-generic:xnack-", Target("gfx950:sramecc+:xnack-"))
    assert not rocm.RocmTargets().runs_on("gfx9-4-generic:xnack-", Target("gfx950:xnack+"))
    assert not rocm.RocmTargets().runs_on("gfx9-generic", Target("gfx90a"))


def test_machine_code_runs_where_torch_says_that_it_does():
    from torch.cuda import DEVICE_REQUIREMENT

    # 10.1 and 11.0 are one chip, which torch's table treats as both.
    numbers = sorted(set(DEVICE_REQUIREMENT) - {101})
    for code in numbers:
        ours = [device for device in numbers if CudaTarget.of(code).runs_on(device)]
        assert ours == [device for device in numbers if device in DEVICE_REQUIREMENT[code]]


def test_a_source_for_ampere_compiles_for_orin_but_its_machine_code_does_not_serve_it(workspace):
    workspace.write_fork({"csrc/kernel.cu": ""})
    units = [{"sources": ["csrc/*.cpp"]}, {"sources": ["csrc/*.cu"], "archs": ["80"]}]
    workspace.recipe(library={"backend": "cuda", "archs": ["80"]}, units=units)
    assert "8.7" not in [device["device"] for device in workspace.plan()["devices"]]
    plan = workspace.plan("--arch", "Orin")
    assert (plan["archs"], [d["device"] for d in plan["devices"]]) == (["sm_87"], ["8.7"])
