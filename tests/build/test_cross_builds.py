"""Wheels for aarch64, built on x86-64 and run under qemu with a real aarch64 torch.

That is emulation. No Arm machine is used, and no device code runs.
"""

import hashlib
import json
import os
import platform
import re
import shutil
import sysconfig

import pytest
import tomlkit

import build_tools
from build_tools._build import provision
from build_tools._toolchains.platforms import Platforms

from helpers import REPOSITORY, SHARED_CACHE
from helpers.emulation import TORCH, aarch64_python
from helpers.wheels import PREBUILT, PROBES, Wheel, output_of
from helpers.workspace import run_cli

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="it builds across from x86"),
]
ARM = ("--platform", "aarch64")


def build_for(platform, name, out, workspace=REPOSITORY):
    options = build_tools.Options(platform=platform, cache=SHARED_CACHE)
    recipe = build_tools.load_recipe(name, workspace)
    return build_tools.build(recipe, options, out=out, locked=workspace == REPOSITORY)


def emulated(wheel, code, **variables):
    variables = os.environ | {"PYTHONPATH": str(wheel.site)} | variables
    return output_of(aarch64_python(), "-c", code, env=variables).strip()


def require_arm_library(wheel):
    assert wheel.path.name.endswith("-py3-none-manylinux_2_28_aarch64.whl")
    headers = output_of("readelf", "-hlW", wheel.library)
    assert re.search(r"Machine:\s+AArch64", headers)
    assert set(re.findall(r"(?m)^ +LOAD .* (\w+)$", headers)) == {"0x10000"}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return Wheel(build_for("aarch64", "example", tmp_path_factory.mktemp("wheels")).wheel)


@pytest.fixture(scope="module")
def cross_compilers():
    recipe = build_tools.load_recipe("example", REPOSITORY)
    pinned = build_tools.load_lock(recipe).toolchains["cpu-linux-64-to-aarch64"]
    cache = build_tools.Options(cache=SHARED_CACHE).open_cache(build_tools.Reporter())
    return provision.provisioned(recipe, pinned, cache, Platforms("aarch64")).compilers


def test_the_example_passes_its_smoke_test_under_emulation(example):
    require_arm_library(example)
    options = ("--python", aarch64_python(), "--compile-backend", "aot_eager", "--timeout", 1800)
    run = run_cli("smoke", example.path, "--json", *options)
    assert run.code == 0, run.out
    [result] = run.json["runs"]
    assert (result["emulated"], result["torch"].partition("+")[0]) == (True, TORCH)
    assert {case["status"] for case in result["cases"]} == {"passed"}


def test_one_index_serves_both_platforms(example, wheel_of, tmp_path):
    wheels = {"aarch64": example.path, "x86_64": wheel_of("example", "demo_kernels").path}
    for path in wheels.values():
        shutil.copy(path, tmp_path)
    names = sorted(path.name for path in wheels.values())
    assert run_cli("index", tmp_path, "--json").json["variants"] == {"cpu": names}
    install = ("install", "demo-kernels", "--index-url", tmp_path / "index", "--dry-run", "--json")
    assert run_cli(*install).json["wheel"] == wheels["x86_64"].name
    assert run_cli(*install, "--python", aarch64_python()).json["wheel"] == wheels["aarch64"].name


def test_rebuild_gives_the_same_bytes(example):
    run = run_cli("rebuild", example.path, "--source", REPOSITORY / "examples/demo_fork", "--json")
    assert run.json["rebuilt_sha256"] == hashlib.sha256(example.path.read_bytes()).hexdigest()


WITH_A_LIBRARY = """
#include <torch/extension.h>
#include <zstd.h>
static const at::Tensor table = torch::ones({3}) * 2;
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.attr("CHAR") = static_cast<int>(static_cast<char>(200));
  m.attr("ZSTD") = ZSTD_versionString() == std::string(ZSTD_VERSION_STRING);
  m.def("total", [] { return table.sum(); });
#ifdef __aarch64__
  m.def("only_on_arm", [] {});
#endif
}
"""


def test_a_library_of_the_target_a_static_tensor_and_other_operators(warm):
    warm.write_fork({"csrc/api.cpp": WITH_A_LIBRARY})
    warm.recipe(library={"libraries": ["zstd"]}, toolchain={"packages": ["zstd"]})
    own, arm = warm.build(), warm.build(*ARM)
    assert arm.record["attributes"] == own.record["attributes"] == {"CHAR": -56, "ZSTD": True}
    assert emulated(arm, "import demo; print(demo.total())") == "tensor(6.)"
    lock = build_tools.load_lock(warm.load())
    assert {name: len(schemas) for name, schemas in lock.operators.items()} == {
        "default": 1,
        "aarch64": 2,
    }
    assert set(lock.toolchains) == {"cpu-linux-64", "cpu-linux-64-to-aarch64", "cpu-linux-aarch64"}
    assert warm.build("--locked").path == own.path
    assert warm.build("--locked", "--offline", *ARM).path == arm.path
    [sbom] = arm.site.rglob("*.cdx.json")
    tools = json.loads(sbom.read_text())["metadata"]["tools"]["components"]
    assert len({tool["bom-ref"] for tool in tools}) == len(tools)


CUDA_API = """
#include <cuda.h>
#include <curand.h>
#include <torch/extension.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("driver", [] { int version = 0; cuDriverGetVersion(&version); return version; });
  m.def("curand", [] { int version = 0; curandGetVersion(&version); return version; });
}
"""
CUDA_UNITS = {
    "csrc/widen.cu": "__device__ int widen(const char* text) { return *text; }",
    "csrc/kernel.cu": "__device__ int widen(const char*);\n"
    "__global__ void kernel(const char* text, int* out) { *out = widen(text); }",
}


def test_cuda_has_the_same_device_code_and_finds_the_driver(warm, cross_compilers, tmp_path):
    warm.write_fork({"csrc/api.cpp": CUDA_API, **CUDA_UNITS})
    library = {"backend": "cuda", "archs": ["sm_90"], "cuda_flags": ["-rdc=true"]}
    warm.recipe(
        library=library | {"libraries": ["cuda", "curand"]},
        toolchain={"packages": ["libcurand-dev"]},
        units=[{"sources": ["csrc/api.cpp", *CUDA_UNITS]}],
    )
    own, arm = warm.build(), warm.build(*ARM)
    require_arm_library(arm)
    assert "LDG.E.S8" in machine_code(own) or "LD.E.S8" in machine_code(own)
    assert machine_code(arm) == machine_code(own)
    assert "curandGetVersion@libcurand.so.10" in arm.imports
    # Stand-ins for NVIDIA's libraries and a CUDA build of torch.
    source, script = tmp_path / "stand_in.c", tmp_path / "versions.map"
    source.write_text("int cuDriverGetVersion(int* v) { *v = 13020; return 0; }\n")
    source.write_text(source.read_text() + "int curandGetVersion(int* v) { return 0; }\n")
    script.write_text("libcurand.so.10 { global: curand*; };")
    names = ("libcuda.so.1", "libcurand.so.10", "libtorch_cuda.so")
    for name in names:
        options = ("-shared", "-fPIC", f"-Wl,-soname,{name},--version-script={script}")
        output_of(cross_compilers.cc, *options, source, "-o", tmp_path / name)
    code = f"""import ctypes, torch
torch.version.cuda = '13.0'
for name in {names}: ctypes.CDLL('{tmp_path}/' + name)
import demo
print(demo.driver())"""
    assert emulated(arm, code) == "13020"


def machine_code(wheel):
    """As NVIDIA's disassembler gives it: each function's instructions and their encodings."""
    functions = wheel.cuobjdump("-sass").split("Function : ")[1:]
    return "\n".join(sorted("".join(re.findall(r"/\*.*\*/", text)) for text in functions))


def test_flashmla_has_the_same_device_code(tmp_path):
    own, arm = (build_for(name, "flashmla", tmp_path) for name in ("x86_64", "aarch64"))
    require_arm_library(Wheel(arm.wheel))
    report = build_tools.audit(arm.wheel, against=own.wheel, device=["GB200", "GB300"])
    assert (report.ok, report.comparison.kernels, report.comparison.operators) == (True, (), ())
    assert report.comparison.unchanged_kernels > 0
    is_same = machine_code(Wheel(arm.wheel)) == machine_code(Wheel(own.wheel))
    assert is_same  # pytest would take hours to show a difference


def test_the_ascend_binding_compiles_without_cann(tmp_path):
    folder = shutil.copytree(REPOSITORY / "kernels/npu_sfa", tmp_path / "kernels/npu_sfa")
    shutil.copytree(REPOSITORY / "patches", tmp_path / "patches")
    recipe = tomlkit.parse((folder / "kernel.toml").read_text())
    del recipe["op_package"], recipe["toolchain"], recipe["library"]["archs"]
    recipe["library"]["device_code"] = False
    (folder / "kernel.toml").write_text(tomlkit.dumps(recipe))
    built = build_for("aarch64", "npu_sfa", tmp_path / "wheels", tmp_path)
    require_arm_library(Wheel(built.wheel))
    assert any("sparse_flash_attention" in schema for schema in built.operators)


BRIDGE_TESTS = ("aten", "binding", "direct_calls", "library", "module_state", "python_objects")
# They run the tool itself, whose dependencies that environment lacks.
NEED_THE_TOOL = "not table_of_what_is_covered"


def test_the_bridge_agrees_with_pybind_under_emulation(cross_compilers, tmp_path):
    workspace = shutil.copytree(PROBES, tmp_path / "forks")
    for name in ("probe", "objects"):
        build_for("aarch64", name, tmp_path, workspace)
    variables = {PREBUILT: str(tmp_path), "CXX": str(cross_compilers.cxx)}
    variables["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    files = (f"tests/bridge/test_{name}.py" for name in BRIDGE_TESTS)
    command = (aarch64_python(), "-m", "pytest", "-q", "-k", NEED_THE_TOOL, *files)
    report = output_of(*command, cwd=REPOSITORY, env=os.environ | variables)
    assert " passed" in report
    assert "skipped" not in report
