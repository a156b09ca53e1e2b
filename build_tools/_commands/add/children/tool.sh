#!/bin/sh
# A stub for the programs that a fork's build scripts run to inspect the machine or to download.
name=${0##*/}
case "$name: $* " in
  nvcc:*)
    echo "nvcc: NVIDIA (R) Cuda compiler driver"
    echo "Cuda compilation tools, release $KERNEL_WHEELS_CUDA, V$KERNEL_WHEELS_CUDA.0"
    echo "Build cuda_$KERNEL_WHEELS_CUDA.r$KERNEL_WHEELS_CUDA/compiler.0_0"
    exit ;;
  hipcc:*) echo "HIP version: $KERNEL_WHEELS_HIP"; exit ;;
  hipconfig:*) echo "$KERNEL_WHEELS_HIP"; exit ;;
  git:*" submodule "*) exit ;; # the copy already has its submodules
  git:*" rev-parse --short"*) [ -n "$KERNEL_WHEELS_COMMIT" ] && printf '%.7s\n' "$KERNEL_WHEELS_COMMIT" && exit ;;
  git:*" rev-parse HEAD "*) [ -n "$KERNEL_WHEELS_COMMIT" ] && echo "$KERNEL_WHEELS_COMMIT" && exit ;;
esac
echo "$name: not available while kernel-wheels reads the build (no network, no git history)" >&2
exit 1
