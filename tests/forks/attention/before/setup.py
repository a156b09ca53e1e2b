"""Read by `bump`, and never run."""

NVCC_FLAGS = ["-gencode", "arch=compute_100f,code=sm_100f"]
raise SystemExit("the fork's setup.py was run")
