"""Does, before `setup()`, what the setup.py files of real forks do."""

import os
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import a_build_helper_that_is_not_installed
import torch
from setuptools import find_packages, setup
from torch.utils import cpp_extension

HERE = Path(__file__).parent
subprocess.run(["git", "submodule", "update", "--init", "--recursive"], check=True)
nvcc = subprocess.check_output([f"{cpp_extension.CUDA_HOME}/bin/nvcc", "-V"], text=True)
release = nvcc.split("release ")[1].split(",")[0]
assert torch.__version__ >= "2.4"
assert not hasattr(torch, "npu")

try:
    urllib.request.urlretrieve(os.environ["WHEEL_URL"], "prebuilt.whl")
    raise SystemExit("took the prebuilt wheel")
except urllib.error.HTTPError:
    pass

(HERE / "csrc/instances").mkdir()
for heads in (64, 128):
    (HERE / f"csrc/instances/h{heads}.cu").write_text(f"// {heads} heads\n")
cpp_extension.COMMON_NVCC_FLAGS.remove("-D__CUDA_NO_HALF_OPERATORS__")

archs = ["-gencode", "arch=compute_70,code=sm_70", "-gencode arch=compute_90a,code=sm_90a"]
if tuple(map(int, release.split("."))) >= (12, 9):
    archs += ["-gencode=arch=compute_100f,code=sm_100f"]
sources = ["csrc/api.cpp", "csrc/sm90/a.cu", "csrc/sm100/a.cu", *HERE.glob("csrc/instances/*")]
if os.getenv("WITH_EXTRA", "0") == "1":
    sources.append("csrc/extra.cu")

setup(
    name="demo",
    version="1.2+cu" + release.replace(".", ""),
    license="MIT",
    packages=find_packages(),
    install_requires=["torch>=2.12", "einops>=0.7", "other @ https://example.org/other.zip"],
    ext_modules=[
        cpp_extension.CppExtension("demo._host", ["csrc/answer.cpp"]),
        cpp_extension.CUDAExtension(
            "demo._C",
            sources,
            include_dirs=[HERE / "csrc", "absent", a_build_helper_that_is_not_installed.include()],
            define_macros=[("TEXT", '"a; $(b)"')],
            extra_compile_args={
                "cxx": ["-O3", "-std=c++20", "-march=native"],
                "nvcc": ["--threads", "8", "-lineinfo", "-Xptxas", "-v,-O2", *archs],
            },
        ),
    ],
    cmdclass={"build_ext": cpp_extension.BuildExtension.with_options(use_ninja=True)},
)
