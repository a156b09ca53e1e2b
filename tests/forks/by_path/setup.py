from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="paths",
    version="1.0",
    packages=["paths"],
    ext_modules=[
        CppExtension("paths._first", ["csrc/first.cpp"]),
        CppExtension("paths._second", ["csrc/second.cpp"]),
    ],
    cmdclass={"build_ext": BuildExtension.with_options(no_python_abi_suffix=True)},
)
