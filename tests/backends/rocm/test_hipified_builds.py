"""CUDA sources, built for ROCm with the pinned hipify. No kernel runs."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import build_tools
from build_tools._build import provision

from helpers import REPOSITORY, write_files
from helpers.adding import Adding
from helpers.bump import Pinned, statuses
from helpers.hipify import CUDA_FORK, as_torch_hipifies, as_we_hipify
from helpers.rocm import toolchain
from helpers.wheels import PROBES, Wheel, output_of
from helpers.workspace import run_cli

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("unoptimized_bridge")]

FORKS = json.loads((REPOSITORY / "benchmarks/forks/forks.json").read_text())
PACKAGES = (
    *("torch-discounted-cumsum", "torchsort", "spatial-correlation-sampler"),
    *("causal-conv1d", "exllamav2", "warp-rnnt"),
)
KERNEL = """#include <cuda_runtime.h>
#include <number.cuh>
__global__ void kernel(int* out) { *out = number(); }
void launch(int* out, cudaStream_t stream) { kernel<<<1, 1, 0, stream>>>(out); }
"""
NUMBER = """#include <cuda_runtime.h>
#ifdef __HIP_DEVICE_COMPILE__
#include "on_device.h"
#endif
__device__ int number();
"""
ON_DEVICE = """__device__ inline int number() {
#ifdef __gfx90a__
  return 90;
#endif
  return 0x1234abcd;
}
"""
RECIPE = {
    "library": {"backend": "rocm", "archs": ["gfx942"], "hipify": True, "include": ["@cuda_lib"]},
    "units": [{"sources": ["csrc/*.cpp", "csrc/*.cu"]}],
    "sources": {"cuda_lib": {"path": "../../library"}},
}


@pytest.fixture
def fork(workspace, tmp_path):
    """Its header is in a further source, whose name hipify changes too."""
    pinned = Pinned(workspace, tmp_path / "remote")
    pinned.pin({"csrc/kernel.cu": KERNEL}, **RECIPE)
    workspace.write({"library/number.cuh": NUMBER, "library/on_device.h": ON_DEVICE})
    return pinned


def built(workspace):
    return workspace.last.json["wheels"][0]


def test_add_checks_and_builds_cuda_sources(tmp_path):
    adding = Adding(tmp_path)
    report = adding.add(CUDA_FORK, "--backend", "rocm", "--arch", "gfx942", check=True)
    assert report["verdict"] == "passed"
    wheel = Wheel(build_tools.build(adding.recipe).wheel)
    code = "import demo._C as C, demo._host as H; print(hasattr(C, 'total'), H.name())"
    assert wheel.python(code) == "True cudaMalloc"
    lock = build_tools.load_lock(adding.recipe)
    assert "csrc/cuda/total.cu" in lock.units
    assert lock.toolchains["rocm-linux-64"].specs[-1].startswith("hipify of torch 2.")


def test_add_names_the_originals_line_and_the_missing_library(tmp_path):
    path = "include/demo/launch.cuh"
    files = CUDA_FORK | {path: CUDA_FORK[path] + b"#include <cublas_v2.h>\n"}
    adding = Adding(tmp_path)
    adding.write(files)
    line = files[path].count(b"\n")
    run = adding.run("--backend", "rocm", "--arch", "gfx942", check=True)
    assert run.code == 1
    assert f"{path}:{line}: hipblas/hipblas.h" in run.out
    assert "hipblas-dev" in run.out


def test_each_arch_is_cached_alone_and_the_host_embeds_the_newest_code(fork):
    workspace = fork.workspace
    old, new = (number.to_bytes(4, "little") for number in (0x1234ABCD, 0x4321DCBA))
    wheel = workspace.build()
    assert old in wheel.library.read_bytes()
    assert "could not cache" not in workspace.last.err

    workspace.build("--arch", "gfx942,gfx950")
    ran = {step["title"] for step in built(workspace)["timings"]["steps"]}
    assert ran == {"csrc/kernel.hip for gfx950", "csrc/kernel.hip"}

    workspace.write({"library/on_device.h": ON_DEVICE.replace("1234abcd", "4321dcba")})
    wheel = workspace.build()
    assert [number in wheel.library.read_bytes() for number in (old, new)] == [False, True]

    shutil.rmtree(Path(built(workspace)["log"]).parent / "objects")
    workspace.build("--reuse", "objects")
    assert built(workspace)["compile_cache"]["misses"] == 0


def test_patches_bumps_bindings_and_rebuilds_work_on_the_originals(fork, tmp_path):
    workspace = fork.workspace
    for_gfx90a = "#ifdef __gfx90a__\n#error never compiled\n#endif\n"
    fork.pin({"csrc/other.cu": "#include <cuda_runtime.h>\n"}, **RECIPE)
    fork.patch({"csrc/kernel.cu": KERNEL.replace("1, 1, 0", "2, 1, 0")}, "0001-blocks.patch")
    fork.patch({"csrc/other.cu": "#include <cuda_runtime.h>\n" + for_gfx90a}, "0002-idle.patch")
    expected = {"0001-blocks.patch": "applied", "0002-idle.patch": "no-effect"}
    assert statuses(run_cli("-C", workspace.root, "patch", "check", "--json").json) == expected

    binding = "#include <number.cuh>\ncudaError_t wait() { return cudaDeviceSynchronize(); }\n"
    workspace.write({"kernels/demo/binding/wait.cu": binding})
    fork.move("csrc/kernel.cu", "csrc/moved.cu")
    fork.bump()
    wheel = workspace.build()
    assert statuses(wheel.record) == expected
    assert "csrc/moved.cu" in [unit["source"] for unit in wheel.record["units"]]
    [sbom] = wheel.site.rglob("*.cdx.json")
    tools = json.loads(sbom.read_text())["metadata"]["tools"]["components"]
    [hipify] = (tool for tool in tools if tool["bom-ref"] == "hipify")
    assert hipify["hashes"][0]["content"] in workspace.load().lock_path.read_text()
    places = ("--source", fork.remote.path, "--source", f"cuda_lib={workspace.root / 'library'}")
    assert run_cli("rebuild", wheel.path, *places).code == 0

    with tarfile.open(build_tools.sdist(workspace.load())) as archive:
        archive.extractall(tmp_path / "sdist", filter="data")
    [root] = (tmp_path / "sdist").iterdir()
    assert not list((root / "source").rglob("*.hip"))
    code = f"import build_tools.backend as b; print(b.build_wheel({str(tmp_path)!r}))"
    name = output_of(sys.executable, "-c", code, cwd=root).splitlines()[-1]
    assert build_tools.audit(tmp_path / name).archs == ("gfx942",)


def test_develop_names_the_users_own_file_and_line(fork, tmp_path):
    checkout = shutil.copytree(fork.remote.path, tmp_path / "checkout")
    write_files(checkout, {"csrc/kernel.cu": KERNEL + "int wrong = undeclared;\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    options = ("--source", checkout, "--arch", "gfx942", "--python", tmp_path / "env/bin/python")
    assert fork.workspace.run("develop", *options).refused(1, f"{checkout}/csrc/kernel.cu:5:")
    write_files(checkout, {"csrc/kernel.cu": KERNEL})
    run = fork.workspace.run("develop", *options)
    assert run.code == 0, run.err
    assert not list(checkout.rglob("*.hip"))


def test_half_atomics_add_and_leave_their_neighbours(tmp_path):
    """Only the bridge's own loop is tested: a CPU does the compare and swap."""
    bridge, tools = REPOSITORY / "build_tools/bridge", toolchain()
    folders = (bridge / "include", tools.torch_include, *tools.compilers.include)
    defines = ("-DKERNEL_WHEELS_BACKEND_ROCM", "-D__HIP_PLATFORM_AMD__", "-DUSE_ROCM")
    source, program = PROBES / "stand_ins/atomics_on_cpu.cpp", tmp_path / "sums"
    output_of("g++", "-pthread", *defines, *(f"-I{f}" for f in folders), source, "-o", program)
    assert output_of(program) == "100 -200 100 8 7\n" * 2


@pytest.mark.parametrize("name", PACKAGES)
def test_a_real_package_is_hipified_as_torch_does_it(name, tmp_path):
    source = ("--pypi", f"{name}=={FORKS[name]['version']}", *FORKS[name].get("add", ()))
    assert (
        run_cli("-C", tmp_path, "add", name, *source, "--backend", "rocm", "--no-check").code == 0
    )
    recipe = build_tools.load_recipe(name, tmp_path)
    plan, cache = build_tools.plan(recipe), build_tools.Options().open_cache(build_tools.Reporter())
    pinned = build_tools.load_lock(recipe).toolchains["rocm-linux-64"]
    ours = as_we_hipify(
        plan, tmp_path / "ours", provision.provisioned(recipe, pinned, cache), cache
    )
    assert ours[1]
    assert ours == as_torch_hipifies(plan, tmp_path / "torch")
