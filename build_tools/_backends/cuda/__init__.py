"""NVIDIA GPUs, compiled with nvcc."""

from build_tools._backends.cuda.compiler import Nvcc
from build_tools._backends.cuda.fatbin import FatBinaries
from build_tools._backends.cuda.forks import CudaForks
from build_tools._backends.cuda.linker import CudaLinker, CudaPackaging
from build_tools._backends.cuda.selection import CudaTargets
from build_tools._backends.cuda.toolchain import CudaToolchains
from build_tools._backends.protocol import Backend

BACKEND = Backend(
    CudaTargets(),
    CudaToolchains(),
    Nvcc(),
    CudaLinker(),
    FatBinaries(),
    CudaPackaging(),
    CudaForks(),
)
