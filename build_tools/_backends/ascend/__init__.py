"""Huawei's NPUs. The library is host code; the machine's CANN builds the op package."""

from build_tools._backends.ascend.cann import AscendCompiler, AscendForks, AscendToolchains
from build_tools._backends.ascend.device_code import OpPackageKernels
from build_tools._backends.ascend.op_package import AscendPackaging
from build_tools._backends.ascend.targets import AscendTargets
from build_tools._backends.protocol import Backend

BACKEND = Backend(
    AscendTargets(),
    AscendToolchains(),
    AscendCompiler(),
    device_code=OpPackageKernels(),
    packaging=AscendPackaging(),
    forks=AscendForks(),
)
