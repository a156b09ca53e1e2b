import pytest

import build_tools

from helpers import snapshot

ARCHS = ["sm_90a", "sm_100a", "sm_103a"]
GENERIC, HOPPER, BLACKWELL = "csrc/any.cu", "csrc/sm90/k.cu", "csrc/sm100/k.cu"


@pytest.fixture
def cuda(workspace):
    workspace.write_fork(dict.fromkeys([GENERIC, HOPPER, BLACKWELL], ""))

    def configure(blackwell=(), generic=True, **library):
        units = [
            {"sources": ["csrc/*.cpp", *[GENERIC] * generic]},
            {"sources": ["csrc/sm90/**/*.cu"], "archs": ["sm_90a"]},
            {"sources": ["csrc/sm100/*.cu"], "archs": ["sm_100a", "sm_103a"], **dict(blackwell)},
        ]
        workspace.recipe(library={"backend": "cuda", "archs": ARCHS, **library}, units=units)

    configure()
    return configure


def archs_of(plan, source):
    return next((unit["archs"] for unit in plan["units"] if unit["source"] == source), None)


def test_each_unit_gets_its_own_archs_and_nothing_is_written(workspace, cuda):
    before = snapshot(workspace.root)
    plan = workspace.plan()
    assert plan["archs"] == archs_of(plan, GENERIC) == ARCHS
    assert archs_of(plan, HOPPER) == ["sm_90a"]
    assert archs_of(plan, BLACKWELL) == ["sm_100a", "sm_103a"]
    assert archs_of(plan, "csrc/api.cpp") == []
    assert [(d["device"], d["archs"], d["units"]) for d in plan["devices"]] == [
        ("9.0", ["sm_90a"], 2),
        ("10.0", ["sm_100a"], 2),
        ("10.3", ["sm_103a"], 2),
    ]
    assert snapshot(workspace.root) == before


def test_option_beats_environment_beats_recipe(workspace, cuda, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", " ")
    monkeypatch.setenv("CMAKE_CUDA_ARCHITECTURES", "90a-real;")
    assert workspace.plan()["archs"] == ["sm_90a"]
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.6+PTX")
    plan = workspace.plan()
    assert (plan["archs"], plan["requested_by"]) == (
        ["sm_86", "compute_86"],
        "TORCH_CUDA_ARCH_LIST",
    )
    assert workspace.plan("--arch", "10.3a", "--arch", "80")["archs"] == ["sm_80", "sm_103a"]
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0.a")
    assert workspace.run("plan").refused(2, "TORCH_CUDA_ARCH_LIST", "sm_90a")


def test_cpu_recipe_ignores_the_environment_s_archs(workspace, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0")
    assert workspace.plan()["archs"] == []
    assert workspace.run("plan", "--arch", "90").refused(2, "cpu backend has no archs")


@pytest.mark.parametrize(
    ("declared", "asked", "expected"),
    [
        ("120f", "12.1a", ["sm_121a"]),
        ("120f", "12.1", ["sm_121f"]),
        ("120f", "12.0f,10.0a", ["sm_120f"]),
        ("100a", "10.0+PTX", ["sm_100a"]),
        ("100a", "103a", None),
        ("100a,103a", "100f", ["sm_100a", "sm_103a"]),
        ("100f", "100f,103a", ["sm_100f", "sm_103a"]),
        ("103f", "100f", ["sm_103f"]),
        ("80", "7.5 8.6 9.0", ["sm_86"]),
        ("8.0+PTX", "7.5 8.6 9.0a", ["sm_86", "sm_90a"]),
    ],
)
def test_declared_against_requested(workspace, cuda, declared, asked, expected):
    cuda({"archs": declared})
    assert archs_of(workspace.plan("--arch", asked), BLACKWELL) == expected


def test_family_and_native_are_both_kept(workspace, cuda):
    cuda(families=["sm_100f"])
    plan = workspace.plan("--arch", "100f,103a")
    assert plan["archs"] == ["sm_100f", "sm_103a"]
    assert {d["device"]: d["archs"] for d in plan["devices"]} == {
        "10.0": ["sm_100f"],
        "10.3": ["sm_103a"],
        "10.7": ["sm_100f"],
    }


def test_plain_arch_is_merged_into_its_family_with_a_note(workspace, cuda):
    plan = workspace.plan("--arch", "100,100f")
    assert archs_of(plan, GENERIC) == ["sm_100f"]
    assert "sm_100 is merged into sm_100f" in plan["notes"][0]


def test_family_policy_needs_families_in_the_recipe(workspace, cuda):
    assert workspace.run("plan", "--policy", "family").refused(2, "library.families")
    cuda(families=["sm_100f"])
    assert workspace.plan()["archs"] == ARCHS
    assert workspace.plan("--policy", "family")["archs"] == ["sm_90a", "sm_100f"]
    assert workspace.run("plan", "--policy", "family", "--cuda", "12.8").refused(2, "12.9")
    cuda({"native_only": True}, families=["sm_100f"], policy="family")
    assert archs_of(workspace.plan(), BLACKWELL) == ["sm_100a", "sm_103a"]
    cuda(families=["sm_100a"])
    assert workspace.run("plan").refused(2, "not a family target")


@pytest.mark.parametrize(
    ("arch", "toolkit", "phrase"),
    [("103a", "12.8", "has it is 12.9"), ("10.1a", "13.0", "sm_110a"), ("70", "13.0", "removed")],
)
def test_request_that_the_toolkit_lacks(workspace, cuda, arch, toolkit, phrase):
    assert workspace.run("plan", "--arch", arch, "--cuda", toolkit).refused(2, phrase)


def test_recipe_s_archs_shrink_to_the_toolkit_with_a_reason(workspace, cuda):
    plan = workspace.plan("--cuda", "12.8")
    assert plan["archs"] == ["sm_90a", "sm_100a"]
    [dropped] = plan["dropped"]
    assert dropped["arch"] == "sm_103a"
    assert "12.9" in dropped["reason"]


def test_min_cuda(workspace, cuda):
    cuda({"min_cuda": "13.1"}, min_cuda="12.9")
    assert archs_of(workspace.plan("--cuda", "13.0"), BLACKWELL) is None
    assert workspace.run("plan", "--cuda", "12.8").refused(2, "needs CUDA 12.9")
    assert workspace.run("plan", "--cuda", "new").refused(2, "--cuda")


def test_arch_without_code_is_reported_and_no_code_at_all_is_an_error(workspace, cuda):
    cuda(generic=False)
    plan = workspace.plan("--arch", "80,90a")
    assert plan["archs"] == ["sm_90a"]
    assert [item.get("arch") or item["source"] for item in plan["dropped"]] == ["sm_80", BLACKWELL]
    assert workspace.run("plan", "--arch", "80").refused(2, "selects no device code", "sm_90a")
    assert workspace.run("plan", "--arch", ";").refused(2, "names no target")


def test_text_explains_each_choice(workspace, cuda):
    text = workspace.run("plan", "--arch", "9.0").out
    assert "sm_90a in place of sm_90" in text
    assert "it is for sm_100a, sm_103a, and the build is for sm_90" in text
    assert "9.0 (H100, H200, GH200)" in text


@pytest.mark.parametrize(
    ("backend", "declared", "asked", "built"),
    [
        ("rocm", "gfx942", "gfx942:xnack-;gfx950", "gfx942:xnack-"),
        ("ascend", "A3", "910B3,Ascend910_9382", "A3"),
    ],
)
def test_other_backends_plan_without_their_toolchain(workspace, backend, declared, asked, built):
    workspace.write_fork({GENERIC: ""})
    units = [{"sources": [GENERIC], "archs": [declared]}]
    workspace.recipe(library={"backend": backend, "archs": [asked]}, units=units)
    assert workspace.plan()["archs"] == [built]


def test_features(workspace):
    units = [{"sources": ["csrc/api.cpp"]}, {"sources": ["csrc/answer.cpp"], "feature": "extra"}]
    workspace.recipe(units=units, features={"extra": {"default": True}})
    assert workspace.plan()["dropped"] == []
    assert "'extra' is off" in workspace.plan("--no-feature", "extra")["dropped"][0]["reason"]
    assert workspace.run("plan", "--feature", "xtra").refused(2, "Did you mean 'extra'")
    assert workspace.run("plan", "--feature=extra", "--no-feature=extra").refused(2, "both")


@pytest.mark.parametrize(
    ("recipe", "phrases"),
    [
        ({"units": [{"sources": ["src/*.cpp"]}]}, ["matches nothing", "'csrc/api.cpp'"]),
        ({"units": [{"sources": ["csrc/anser.cpp"]}]}, ["'csrc/answer.cpp'"]),
        ({"units": [{"sources": ["csrc/*"], "exclude": ["csrc/x"]}]}, ["units[0].exclude"]),
        ({"units": [{"sources": ["csrc/*"]}, {"sources": ["csrc/api.cpp"]}]}, ["in both"]),
        ({"units": [{"sources": ["LICENSE"]}]}, ["does not end in"]),
        ({"units": [{"sources": ["csrc/*"], "language": "device"}]}, ["backend is cpu"]),
        ({"units": []}, ["units: missing"]),
        ({"library": {"include": ["crsc"]}}, ["library.include", "'csrc'"]),
        ({"library": {"module": "demo"}}, ["has that name already"]),
        ({"library": {"backend": "cuda"}}, ["library.archs: missing"]),
        ({"wheel": {"packages": ["dmeo"]}}, ["wheel.packages", "'demo'"]),
        ({"wheel": {"license_files": ["LICENCE"]}}, ["'LICENSE'"]),
    ],
)
def test_recipe_that_does_not_fit_its_source(workspace, recipe, phrases):
    workspace.recipe(**recipe)
    assert workspace.run("plan").refused(2, "kernel.toml", *phrases)


def test_file_name_that_a_shell_would_run_is_refused(workspace):
    workspace.write_fork({"csrc/$(id).cpp": ""})
    assert workspace.run("plan").refused(2, "csrc/$(id).cpp", "Rename it")


def test_binding_units_are_compiled_and_can_be_configured(workspace):
    workspace.write({"kernels/demo/binding/a.cpp": "", "kernels/demo/binding/b.cpp": ""})
    units = [{"sources": ["**/*.cpp"]}, {"sources": ["@binding/b.cpp"], "feature": "b"}]
    workspace.recipe(units=units, features={"b": {}})
    plan = workspace.plan()
    assert plan["units"][-1]["source"] == "@binding/a.cpp"
    assert plan["dropped"][0]["source"] == "@binding/b.cpp"


def test_python_files_and_licences(workspace):
    files = ["src/other/a.py", "src/other/_C.cpython-311-x86_64-linux-gnu.so", "single.py"]
    licences = ["third/x/COPYING.txt", "NOTICE", "licenses/bsd.txt", "tools/license_check.py"]
    workspace.write_fork(dict.fromkeys(files + licences, ""))
    (workspace.fork / "src/other/linked").symlink_to("../../demo")
    workspace.recipe(wheel={"packages": ["src/other", "single"]})
    plan = build_tools.plan(workspace.load())
    assert set(plan.python_files) == {"other/a.py", "other/linked/__init__.py", "single.py"}
    assert set(plan.license_files) == {"LICENSE", *licences[:3]}
    assert "prebuilt binary" in plan.notes[0]
    workspace.write({"kernels/demo/python/single.py": ""})
    assert workspace.run("plan").refused(2, "would replace the fork's single.py")
