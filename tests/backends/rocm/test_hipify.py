"""hipify and HIP's steps, without a build. The hipify here is the installed torch's."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import build_tools
from build_tools._backends import backend_named
from build_tools._backends.protocol import StepContext
from build_tools._backends.step import OBJECT, Step
from build_tools._build.translation import translated
from build_tools._toolchains.model import Toolchain
from build_tools._toolchains.torch_headers import installed_torch
from build_tools._util import BuildError

from helpers import write_files
from helpers.adding import Adding, notes_on_the_fork, setup_py
from helpers.hipify import CUDA_FORK, as_torch_hipifies, as_we_hipify, extensions_on_rocm
from helpers.rocm import compilers

ROCM = backend_named("rocm")
KERNEL = "csrc/cuda/total.cu"


@pytest.fixture
def adding(tmp_path):
    return Adding(tmp_path)


@pytest.fixture
def tools(tmp_path):
    """A folder, a toolchain as `--toolchain system` makes it, and the cache."""
    cache = build_tools.Options(offline=True).open_cache(build_tools.Reporter())
    return tmp_path / "[a] folder", Toolchain("system", compilers(), tmp_path), cache


def plan_of(adding, files=()):
    adding.add(CUDA_FORK | dict(files), "--backend", "rocm")
    return build_tools.plan(adding.recipe)


def test_the_copies_equal_those_of_torchs_cuda_extension(adding, tools, tmp_path):
    plan = plan_of(adding)
    sources, copies = as_we_hipify(plan, *tools)
    assert (sources, copies) == as_torch_hipifies(plan, tmp_path / "torch")
    assert b"hipLaunchKernelGGL" in copies["csrc/hip/total.hip"]
    assert "include/demo/launch_hip.cuh" in copies
    assert plan.as_json()["hipified"] == ["csrc/api.cpp", KERNEL]
    assert not list(adding.fork.rglob("*hip*"))


def test_add_renames_flags_as_torch_does(adding, tmp_path):
    from torch.utils.cpp_extension import BuildExtension

    [flags] = (unit.flags for unit in plan_of(adding).units if unit.source == KERNEL)
    extension, _ = extensions_on_rocm(shutil.copytree(adding.fork, tmp_path / "torch"))
    BuildExtension._hipify_compile_flags(None, extension)
    assert set(extension.extra_compile_args["nvcc"]) < set(flags)
    assert flags.index("-D__HIP_NO_HALF_OPERATORS__=1") < flags.index("-U__HIP_NO_HALF_OPERATORS__")


def test_add_offers_rocm_and_drops_what_only_nvcc_has(adding):
    flags = '{"nvcc": ["--use_fast_math", "-Xptxas", "-O2", "-ffp-contract=on"]}'
    script = "import torch\nis_rocm = torch.version.hip\n" + setup_py(
        f'CUDAExtension("demo._C", ["k.cu"], extra_compile_args={flags})'
    )
    files = {"setup.py": script, "k.cu": "void f() { cublasSgemm(); }", "demo/__init__.py": ""}
    assert "with --backend rocm" in " ".join(adding.add(files, "--dry-run")["notes"])
    assert notes_on_the_fork(adding.add(files, "--backend", "rocm"))[0].endswith(
        "only nvcc has them: --use_fast_math, -Xptxas=-O2"
    )
    library = adding.recipe.library
    assert (library.hip_flags, library.libraries) == (("-ffp-contract=on",), ("hipblas",))


def test_a_line_of_a_copy_leads_back_to_its_original(adding, tools):
    lines = CUDA_FORK[KERNEL].decode().splitlines()
    marked = "".join(
        f"{line}\n" if "<<<" in line else f"{line} // {n}\n" for n, line in enumerate(lines, 1)
    )
    done = translated(plan_of(adding, {KERNEL: marked}), *tools)
    copy = done.plan.sources.read("csrc/hip/total.hip").decode().splitlines()
    ends = ((n, line.rpartition("// ")[2]) for n, line in enumerate(copy, 1))
    expected = {n: (KERNEL, int(end)) for n, end in ends if end.isdigit()}
    assert len(expected) >= len(lines) - 2
    assert {n: done.original_place("csrc/hip/total.hip", n) for n in expected} == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"// caf\xe9\n", "launch.cuh: the file is not UTF-8"),
        pytest.param(
            b"void f() { k<<<1, 1>>(); }\n", "launch.cuh: .*`>>>`", marks=pytest.mark.full
        ),
    ],
)
def test_a_file_that_hipify_fails_on_is_named(adding, tools, text, words):
    with pytest.raises(BuildError, match=words):
        translated(plan_of(adding, {"include/demo/launch.cuh": text}), *tools)


def test_hipify_goes_with_rocm_only(workspace):
    workspace.recipe(library={"hipify": True})
    assert workspace.run("plan").refused(2, "library.hipify", "goes with rocm, not cpu")
    workspace.recipe(units=[{"sources": ["csrc/*.cpp"], "hipify": True}])
    assert workspace.run("plan").refused(2, "units[0].hipify")


def clang_command(*flags):
    fallback = Path(build_tools.__file__).with_name("bridge") / "fallback"
    folders = [f"-isystem{folder}" for folder in (*compilers().include, fallback)]
    return ROCM.compiler.command(compilers(), [*ROCM.compiler.default_flags, *folders, *flags], "k")


@pytest.mark.parametrize(
    ("text", "hipify", "words"),
    [
        ("#include <hipblas/hipblas.h>", True, "needs hipBLAS, .* hipblas-dev .*ROCM_PATH"),
        ("#include <thrust/sort.h>", True, "needs rocThrust, .*rocthrust-devel"),
        ("#include <thrust/complex.h>\nthrust::complex<float> z;", True, "needs rocThrust"),
        ("hipblasHandle_t handle;", True, "needs hipBLAS"),
        ("int status = HIPRAND_STATUS_SUCCESS;", True, "needs hipRAND"),
        ("#include <cuda_fp16.h>", False, "set library.hipify = true"),
        ("#include <cuda_pipeline.h>", True, "hipify did not replace"),
        ("#include <own.h>", True, None),
    ],
)
def test_what_clang_misses_is_named(workspace, text, hipify, words):
    workspace.recipe(library={"backend": "rocm", "hipify": hipify})
    command = [word for word in clang_command() if not word.startswith(("-include", "-xhip"))]
    done = subprocess.run(
        [*command, "-fsyntax-only", "-xc++", "-"], input=text, text=True, capture_output=True
    )
    advice = ROCM.compiler.advice(done.stderr, workspace.load())
    assert done.returncode
    assert re.search(words, advice) if words else advice is None


def test_a_library_that_the_linker_misses_is_named(workspace):
    command = [compilers().cxx, "-shared", "-lMIOpen", "-o", workspace.root / "out"]
    error = subprocess.run(command, text=True, capture_output=True).stderr
    assert "miopen-hip-dev" in ROCM.compiler.advice(error, workspace.load())


def steps_of(*flags):
    """Without HIP's headers, which are slow to read, unless a flag includes them."""
    start = (word for word in clang_command() if not word.startswith("-include"))
    whole = Step("whole", "k.hip", "k.hip", ((*start, *flags, "-c", "../k.hip", "-o", OBJECT),), 1)
    context = StepContext({}, (), build_tools.Reporter())
    [steps] = ROCM.compiler.steps([whole], context)
    return replace(whole, folder="at once"), steps


HIP_HEADERS = ("__clang_hip_runtime_wrapper.h", "wavefront_size.h", "hip/hip_runtime.h")


@pytest.mark.parametrize(
    ("kernel", "flags"),
    [
        (
            "__attribute__((device)) int value = 7;",
            ("--offload-arch=gfx950", "--offload-arch=gfx942:xnack+:sramecc-", "-Werror"),
        ),
        pytest.param(
            "__global__ void k(float* x) { *x = sinf(*x); }",
            (
                *("--offload-arch=gfx942", "--offload-arch=gfx950", "--offload-compress"),
                *(f"-include{header}" for header in HIP_HEADERS),
            ),
            marks=pytest.mark.full,
        ),
    ],
)
def test_the_steps_make_the_object_that_clang_makes_at_once(tmp_path, kernel, flags):
    write_files(tmp_path, {"k.hip": kernel})
    whole, steps = steps_of("-D__HIP_PLATFORM_AMD__", *flags)
    assert len(steps) == 1 + sum("gfx" in flag for flag in flags)
    for step in (whole, *steps):
        (folder := tmp_path / step.folder).mkdir()
        for name, path in step.inputs.items():
            (folder / name).symlink_to(tmp_path / path)
        for command in step.commands:
            subprocess.run(command, cwd=folder, check=True)
    assert (folder / OBJECT).read_bytes() == (tmp_path / whole.folder / OBJECT).read_bytes()


def test_a_flag_that_clang_refuses_is_named():
    with pytest.raises(BuildError, match="unknown argument: '--use_fast_math'"):
        steps_of("--offload-arch=gfx942", "--use_fast_math")


def test_a_setup_py_that_calls_hipify_itself_gets_the_real_one(adding, tools, monkeypatch):
    monkeypatch.setattr(ROCM.translator, "program", lambda _: installed_torch() / "utils")
    call = """import glob, os
from torch.utils.hipify import hipify_python
here = os.getcwd()
hipify_python.hipify(here, output_directory=here, includes=["*/cuda/*"], is_pytorch_extension=True)
"""
    script = call + setup_py('CUDAExtension("demo._C", glob.glob("csrc/hip/*.hip"))')
    plan = plan_of(adding, {"setup.py": script})
    assert as_we_hipify(plan, *tools) == ({"demo._C": ["csrc/hip/total.hip"]}, {})
    assert b"hipLaunchKernelGGL" in plan.sources.read("csrc/hip/total.hip")
