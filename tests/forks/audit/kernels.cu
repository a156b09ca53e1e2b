#ifndef FACTOR
#define FACTOR 2
#endif

extern "C" __global__ void scale(float* x) { x[threadIdx.x] *= FACTOR; }

extern "C" __global__ void hopper_only(float* x) {
#if __CUDA_ARCH__ == 900
  x[threadIdx.x] += 1;
#endif
}

// It keeps 64 values alive, so it spills under -maxrregcount=24.
extern "C" __global__ void hungry(volatile float* x) {
  float kept[64];
#pragma unroll
  for (int i = 0; i < 64; ++i) kept[i] = x[i];
#pragma unroll
  for (int i = 0; i < 64; ++i) x[i] = kept[63 - i] * kept[i];
}

#ifdef WITH_EMPTY_KERNELS
// CUB has one like the first, to ask the runtime which arch's code it has picked.
extern "C" __global__ void probe() {}
extern "C" __global__ void unfinished(float* x) {}
#endif
