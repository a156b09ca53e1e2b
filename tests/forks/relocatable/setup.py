from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

ARCHS = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]

setup(
    name="linked",
    version="1.0",
    packages=["linked"],
    ext_modules=[
        CUDAExtension(
            "linked._C",
            ["csrc/api.cpp", "csrc/kernel.cu", "csrc/scale.cu", "csrc/sm90/nested.cu"],
            extra_compile_args={"cxx": [], "nvcc": ["-dc", *ARCHS]},
            dlink=True,
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
