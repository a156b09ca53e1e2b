"""AMD GPUs, compiled as HIP with clang."""

from build_tools._backends.protocol import Backend
from build_tools._backends.rocm.code_objects import CodeObjects
from build_tools._backends.rocm.compiler import HipClang
from build_tools._backends.rocm.forks import RocmForks
from build_tools._backends.rocm.hipify import Hipify
from build_tools._backends.rocm.linker import RocmLinker, RocmPackaging
from build_tools._backends.rocm.targets import RocmTargets
from build_tools._backends.rocm.toolchain import RocmToolchains

BACKEND = Backend(
    RocmTargets(),
    RocmToolchains(),
    HipClang(),
    RocmLinker(),
    CodeObjects(),
    RocmPackaging(),
    RocmForks(),
    Hipify(),
)
