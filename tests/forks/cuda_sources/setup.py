from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

setup(
    name="demo",
    version="1.0",
    packages=["demo"],
    ext_modules=[
        CUDAExtension(
            "demo._C",
            ["csrc/api.cpp", "csrc/cuda/total.cu"],
            include_dirs=["include"],
            extra_compile_args={"nvcc": ["-U__CUDA_NO_HALF_OPERATORS__", "-DON_CUDA=CUDA"]},
        ),
        CppExtension("demo._host", ["csrc/host.cpp"]),
    ],
    cmdclass={"build_ext": BuildExtension},
)
