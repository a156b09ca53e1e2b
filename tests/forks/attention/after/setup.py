"""Read by `bump`, and never run."""

NVCC_FLAGS = ["-gencode", "arch=compute_100a,code=sm_100a"]
NVCC_FLAGS += ["-gencode", "arch=compute_103a,code=sm_103a"]
CXX_FLAGS = ["-DATTENTION_LIBTORCH_ONLY"]
raise SystemExit("the fork's setup.py was run")
