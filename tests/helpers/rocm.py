"""The provisioned HIP compiler, code objects made with it, and a fake HIP runtime."""

import functools
import subprocess

import build_tools
from build_tools._build import provision

from helpers import REPOSITORY
from helpers.wheels import PROBES, output_of

COLUMNS = "qType,kvType,Gqa,ps,qSeqLen,prefill,causal,knl_name,co_name\n"
LOCK = REPOSITORY / "kernels/aiter_mla/kernel.lock"


@functools.cache
def toolchain():
    recipe = build_tools.load_recipe("aiter_mla", REPOSITORY)
    pinned = build_tools.load_lock(recipe).toolchains["rocm-linux-64"]
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    return provision.provisioned(recipe, pinned, cache)


def compilers():
    return toolchain().compilers


@functools.cache
def code_object(symbol, arch):
    options = ["-xhip", "-nogpuinc", "-nogpulib", "--offload-device-only", "--no-gpu-bundle-output"]
    source = PROBES / "asm_attention/kernel.hip"
    command = [
        compilers().device,
        "--no-default-config",
        *options,
        f"--offload-arch={arch}",
        f"-DNAME={symbol}",
        source,
    ]
    return subprocess.run([*command, "-c", "-o", "-"], capture_output=True, check=True).stdout


def torch_hip_over(runtime, folder):
    """Code that loads a libtorch_hip.so which, like torch's, depends on that runtime."""
    library = folder / "libtorch_hip.so"
    options = [
        "-shared",
        "-Wl,-soname,libtorch_hip.so,--no-as-needed",
        f"-Wl,-rpath,{runtime.parent}",
    ]
    output_of("g++", *options, runtime, "-o", library)
    return f"import ctypes, torch; ctypes.CDLL({str(library)!r})\n"


def stand_in_runtime(folder, major):
    runtime = folder / f"libamdhip64.so.{major}"
    options = [
        "-shared",
        "-fPIC",
        f"-DMAJOR={major}",
        "-D__HIP_PLATFORM_AMD__",
        f"-Wl,-soname,{runtime.name}",
    ]
    output_of(
        "g++",
        *options,
        "-I",
        compilers().include[0],
        PROBES / "stand_ins/hip_runtime.cpp",
        "-o",
        runtime,
    )
    return torch_hip_over(runtime, folder)
