"""How CUDA forks and their build scripts refer to the toolkit and to archs."""

from collections.abc import Sequence

from build_tools._backends.cuda.targets import of_cuda
from build_tools._backends.protocol import Forks
from build_tools._backends.target import Target
from build_tools._toolchains.model import Compilers

_FIRST_WITH_A_VARIANT = 90


class CudaForks(Forks):
    usual_archs = ("sm_80", "sm_90", "sm_100", "sm_120")
    home_variables = ("CUDA_HOME", "CUDA_PATH")
    arch_in_build_file = r"\b(?:sm|compute)_(\d{2,3}[af]?)\b"
    arch_in_path = r"sm[_-]?(\d{2,3})[af]?"
    runtimes = (r"cudart\w*", "cudadevrt")
    words = ("cuda",)

    def torch_facts(self, archs: Sequence[Target], toolkit: str) -> dict[str, object]:
        capabilities = ({"capability": divmod(target.number, 10)} for target in of_cuda(archs))
        return {"cuda": toolkit, **next(capabilities, {})}

    def tool_outputs(self, toolkit: str) -> dict[str, str]:
        return {
            "nvcc": "nvcc: NVIDIA (R) Cuda compiler driver\n"
            f"Cuda compilation tools, release {toolkit}, V{toolkit}.0\n"
            f"Build cuda_{toolkit}.r{toolkit}/compiler.0_0"
        }

    def arch_variables(self, archs: Sequence[Target]) -> dict[str, str]:
        names = (f"{t.capability}{t.variant}{'+PTX' if t.ptx else ''}" for t in of_cuda(archs))
        return {"TORCH_CUDA_ARCH_LIST": ";".join(names)}

    def cmake_settings(self, compilers: Compilers, archs: Sequence[Target]) -> dict[str, object]:
        names = (f"{t.number}{t.variant}-{'virtual' if t.ptx else 'real'}" for t in of_cuda(archs))
        return {
            "CMAKE_CUDA_COMPILER": compilers.device,
            "CMAKE_CUDA_HOST_COMPILER": compilers.cxx,
            "CMAKE_CUDA_ARCHITECTURES": ";".join(names),
        }

    def arch_meant_by(self, name: str) -> str:
        return f"{name}a" if int(name) >= _FIRST_WITH_A_VARIANT else name

    def archs_served(self, name: str, library: Sequence[Target]) -> Sequence[Target] | None:
        number, targets = int(name), of_cuda(library)
        # Code for an `a` or `f` target uses instructions that later GPUs lack. For other code, the
        # name in the path is the oldest GPU that it supports.
        family = [t for t in targets if t.number // 10 == number // 10 and t.variant]
        if specific := [t for t in family if t.number >= number or t.variant == "f"]:
            return specific
        later = [t for t in targets if t.number >= number]
        return None if later == targets else later
