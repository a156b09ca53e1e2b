"""The simulated machine on which a fork's build scripts appear to run."""

from collections.abc import Mapping
from dataclasses import dataclass

from build_tools._backends.cuda.targets import CudaTarget
from build_tools._backends.target import Target

HIP = "6.4.0"
# For a fork that names no archs.
USUAL_ARCHS = {"cuda": ("sm_80", "sm_90", "sm_100", "sm_120"), "rocm": ("gfx942", "gfx950")}
_USUAL_GPU = 90


@dataclass(frozen=True)
class Machine:
    backend: str
    cuda: str
    torch: str  # a release, X.Y.Z
    archs: tuple[Target, ...]  # those that the user asked for
    env: Mapping[str, str]

    @property
    def capability(self) -> tuple[int, int]:
        numbers = (target.number for target in self.archs if isinstance(target, CudaTarget))
        return divmod(next(numbers, _USUAL_GPU), 10)

    @property
    def arch_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.archs)) or USUAL_ARCHS.get(self.backend, USUAL_ARCHS["cuda"])

    @property
    def variables(self) -> dict[str, str]:
        variables = {"KERNEL_WHEELS_CUDA": self.cuda, "KERNEL_WHEELS_HIP": HIP}
        if self.archs and self.backend == "cuda":
            variables["TORCH_CUDA_ARCH_LIST"] = ";".join(map(_torch_arch_name, self.archs))
        elif self.archs:
            variables["GPU_ARCHS"] = variables["PYTORCH_ROCM_ARCH"] = ";".join(self.arch_names)
        return variables | dict(self.env)


def _torch_arch_name(target: Target) -> str:
    assert isinstance(target, CudaTarget)
    name = f"{target.number // 10}.{target.number % 10}{target.variant}"
    return f"{name}+PTX" if target.ptx else name
