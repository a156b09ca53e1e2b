"""The fork's own build, for one Python and one torch. `kernel-wheels add` reads it."""

from typing import Any

import torch
from setuptools import setup
from torch.utils import cpp_extension

build: Any = cpp_extension
sources = ["csrc/api.cpp", "csrc/cpu.cpp"]
if torch.version.cuda:
    extension = build.CUDAExtension(
        "demo_kernels._C", [*sources, "csrc/cuda.cu"], define_macros=[("DEMO_WITH_CUDA", None)]
    )
else:
    extension = build.CppExtension("demo_kernels._C", sources)

setup(
    name="demo-kernels",
    version="1.0.0",
    license="MIT",
    packages=["demo_kernels"],
    ext_modules=[extension],
    cmdclass={"build_ext": build.BuildExtension},
)
