"""How ROCm forks and their build scripts refer to the toolkit and to archs."""

import re
from collections.abc import Sequence
from types import MappingProxyType

from build_tools._backends.protocol import Forks
from build_tools._backends.target import Target

_HIP_VERSION = "6.4.0"
_MATH_LIBRARIES = ("blas", "blasLt", "fft", "rand", "solver", "sparse")
_ASKS_FOR_ROCM = re.compile(rb"(?m)^[^#\n]*\b(version\.hip|IS_HIP_EXTENSION|ROCM_HOME)\b")
_FIRST_CUDA_IN_NAME = re.compile(r"^(-(?!I)[^=]*?)CUDA")


class RocmForks(Forks):
    usual_archs = ("gfx942", "gfx950")
    home_variables = ("ROCM_HOME", "ROCM_PATH")
    arch_in_build_file = r"\b(gfx\d{2,3}[\da-f])\b"
    arch_in_path = r"(gfx[0-9a-f]{3,4})"
    runtimes = ("amdhip64",)
    words = ("hip", "rocm")
    ignored_flags = ("-U__CUDA_NO",)
    foreign_flags = (
        *("--use_fast_math", "-use_fast_math", "--expt-", "-expt-", "--extended-lambda"),
        *("-Xptxas", "--ptxas-options", "-Xcompiler", "-Xcudafe", "-Xcicc", "-Xfatbin", "-rdc"),
        *("--maxrregcount", "-maxrregcount", "--diag-suppress", "-diag-suppress"),
    )
    hipifies = True
    hipified_libraries = MappingProxyType(
        {f"cu{name}": f"hip{name.lower()}" for name in _MATH_LIBRARIES} | {"nvrtc": "hiprtc"}
    )
    hipified_macros = ("USE_CUDA",)  # it becomes USE_ROCM

    def offer(self, setup_py: bytes) -> str | None:
        if not _ASKS_FOR_ROCM.search(setup_py):
            return None
        return (
            "the fork's setup.py also looks for ROCm. For AMD GPUs, add it under another "
            "name with --backend rocm, which hipifies its sources as torch does."
        )

    def device_flags(self, given: Sequence[str]) -> list[str]:
        return [_FIRST_CUDA_IN_NAME.sub(r"\1HIP", flag) for flag in given]

    def torch_facts(self, archs: Sequence[Target], toolkit: str) -> dict[str, object]:
        return {"hip": _HIP_VERSION}

    def tool_outputs(self, toolkit: str) -> dict[str, str]:
        return {"hipcc": f"HIP version: {_HIP_VERSION}", "hipconfig": _HIP_VERSION}

    def arch_variables(self, archs: Sequence[Target]) -> dict[str, str]:
        return dict.fromkeys(("GPU_ARCHS", "PYTORCH_ROCM_ARCH"), ";".join(map(str, archs)))
