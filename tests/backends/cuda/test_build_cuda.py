"""Real nvcc builds. Nothing here runs device code."""

import ctypes.util
import shutil

import pytest
import torch

import build_tools

from helpers.wheels import PROBES, Wheel

API = """
#include <cuda.h>
#include <torch/extension.h>
namespace sm90 { template <int N> void run(float*); }
namespace sm100 { template <int N> void run(float*); }
extern const char* const text;
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("run", [](bool old) { (old ? sm90::run<64> : sm100::run<64>)(nullptr); });
  m.def("driver", [] { int version = 0; cuDriverGetVersion(&version); return version; });
  m.attr("TEXT") = text;
}
"""
UNIT = """
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ / 100 != {major}
#error wrong arch
#endif
namespace sm{major}0 {{
__global__ void kernel(float* out) {{
#if __CUDA_ARCH__ == 1030
  *out = 1;
#endif
}}
template <int N> void run(float* out) {{ kernel<<<1, N>>>(out); }}
template void run<64>(float*);
}}
"""
TEXT = "a;b, $(touch x) `y` 'é'"


@pytest.fixture
def fork(warm):
    warm.write_fork(
        {
            "csrc/api.cpp": API,
            "csrc/text.cu": "extern const char* const text = TEXT;",
            "csrc/sm90.cu": UNIT.format(major=9),
            "csrc/sm100.cu": UNIT.format(major=10),
        }
    )
    warm.recipe(
        library={
            "backend": "cuda",
            "archs": ["sm_90a", "sm_100a", "sm_103a"],
            "families": ["sm_100f"],
            "defines": [f'TEXT="{TEXT}"'],
            "libraries": ["cuda"],
        },
        units=[
            {"sources": ["csrc/api.cpp", "csrc/text.cu"]},
            {"sources": ["csrc/sm90.cu"], "archs": ["sm_90a"]},
            {"sources": ["csrc/sm100.cu"], "archs": ["sm_100a", "sm_103a"]},
        ],
    )
    return warm


def test_native_policy(fork):
    wheel = fork.build()
    assert wheel.machine_code == {"sm_90a", "sm_100a", "sm_103a"} == set(wheel.record["archs"])
    assert wheel.record["attributes"]["TEXT"] == TEXT
    assert wheel.record["absent"] == []
    assert wheel.unstable_imports == []
    assert not [name for name in wheel.record["needed_libraries"] if "cudart" in name]
    if torch.version.cuda is None:
        assert wheel.error_of("import demo") == (
            f"ImportError demo 1.0 needs a CUDA build of torch, but torch {torch.__version__} "
            "was built without CUDA."
        )


def test_wheel_that_links_the_driver_imports_without_one(fork):
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has an NVIDIA driver")
    as_cuda_torch = "import torch; torch.version.cuda = '13.0'"  # a stand-in for a CUDA build
    assert fork.build().error_of(f"{as_cuda_torch}; import demo; demo.driver()") == (
        "RuntimeError cuDriverGetVersion needs an NVIDIA driver, and this machine has no "
        "libcuda.so.1."
    )


def test_family_policy(fork):
    assert fork.build("--policy", "family").machine_code == {"sm_90a", "sm_100f"}


def test_unit_that_cannot_compile_is_left_out_and_the_library_still_loads(fork):
    wheel = fork.build("--arch", "90a")
    assert wheel.machine_code == {"sm_90a"}
    [absent] = wheel.record["absent"]
    assert (absent["function"], absent["source"]) == ("sm100::run<64>", "csrc/sm100.cu")
    assert b"csrc/sm100.cu was left out because it is for sm_100a" in wheel.library.read_bytes()


@pytest.mark.full
def test_lock_serves_an_arch_that_has_fewer_operators(fork):
    registrar = '#include <torch/extension.h>\nvoid more(py::module_& m) { m.def("more", [] {}); }'
    api = API.replace("PYBIND11", "void more(py::module_&);\nPYBIND11").replace(
        "m.attr", "more(m); m.attr"
    )
    fork.write_fork({"csrc/api.cpp": api, "csrc/sm100.cu": UNIT.format(major=10) + registrar})
    counts = [len(fork.build(*arch).record["operators"]) for arch in ([], ["--arch=90a"])]
    assert counts == [3, 2]
    assert '"sm_90a cuda-13.2" = [' in fork.lock_path.read_text()
    assert len(fork.build("--locked").record["operators"]) == 3
    assert len(fork.build("--locked", "--arch=90a").record["operators"]) == 2


def test_left_out_unit_does_not_hide_a_missing_one(fork):
    recipe = fork.recipe_path.read_text()
    fork.write_fork({"csrc/empty.cu": ""})
    fork.recipe_path.write_text(recipe.replace("csrc/sm90.cu", "csrc/empty.cu"))
    assert fork.run("build", "--arch", "90a").refused(1, "sm90::run<64>", "csrc/sm90.cu defines it")


@pytest.mark.full
def test_patch_counts_only_for_the_arch_that_compiles_it(fork):
    hunk = "@@ -7,3 +7,3 @@\n #if __CUDA_ARCH__ == 1030\n-  *out = 1;\n+  *out = 2;\n #endif\n"
    fork.patch(f"--- a/csrc/sm100.cu\n+++ b/csrc/sm100.cu\n{hunk}")
    assert fork.build("--arch", "90a,100a").record["patches"][0]["status"] == "no-effect"
    assert fork.build().record["patches"][0]["status"] == "applied"


def test_nvcc_error_is_shown(fork):
    fork.write_fork({"csrc/text.cu": "__global__ void k() { missing(); }"})
    assert fork.run("build").refused(1, 'csrc/text.cu(1): error: identifier "missing" is undefined')


def test_kernel_template_instantiated_in_another_unit(fork):
    declared = "template <int N> __global__ void far(int* out)"
    fork.write_fork(
        {
            "csrc/text.cu": f'extern const char* const text = "";\n{declared};\n'
            "[[gnu::used, gnu::retain]] void launch() { far<1><<<1, 1>>>(nullptr); }",
            "csrc/sm90.cu": UNIT.format(major=9)
            + f"{declared} {{ *out = N; }}\ntemplate __global__ void far<1>(int*);",
        }
    )
    flag = "-static-global-template-stub=false"
    assert fork.run("build", "--arch", "90a").refused(1, "far<1>", "csrc/sm90.cu", flag)
    recipe = fork.recipe_path.read_text()
    fork.recipe_path.write_text(recipe.replace("[library]", f'[library]\ncuda_flags = ["{flag}"]'))
    assert fork.build("--arch", "90a").machine_code == {"sm_90a"}


@pytest.mark.usefixtures("unoptimized_bridge")
def test_cuda_half_of_the_bridge_compiles_on_cuda_12(tmp_path):
    recipe = build_tools.load_recipe("cuda_probe", shutil.copytree(PROBES, tmp_path / "probes"))
    wheel = Wheel(build_tools.build(recipe, build_tools.Options(cuda="12.9")).wheel)
    assert (wheel.record["cuda"], wheel.machine_code) == ("12.9", {"sm_80", "sm_90"})
    assert "sm_80.ptx" in wheel.cuobjdump("--list-ptx")
    assert wheel.unstable_imports == []
