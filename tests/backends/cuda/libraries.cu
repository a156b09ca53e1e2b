// Code that a compiler might treat differently by arch: libdevice, small floats, wide loads,
// atomics.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

template <class T>
__global__ void math(const T* in, T* out) {
  T x = in[threadIdx.x], y = in[blockIdx.x];
  out[threadIdx.x] = exp(x) + exp2(y) + log(x) + tanh(y) + erf(x) + pow(x, y) + sin(x) + cos(y) +
                     rsqrt(x) + sqrt(y) + x / y + fmax(x, fmin(y, in[0])) + lgamma(x) + fmod(x, y);
}
template __global__ void math(const float*, float*);
template __global__ void math(const double*, double*);

struct alignas(32) Wide {
  float lanes[8];
};

__global__ void __launch_bounds__(512, 2) mixed(const Wide* __restrict__ in, Wide* out, __half2* h,
                                                __nv_bfloat162* b, __nv_fp8_e4m3* f, long long* n) {
  __shared__ float tile[512];
  Wide sum = {};
  for (int i = threadIdx.x; i < *n; i += blockDim.x)
    for (int lane = 0; lane < 8; ++lane) sum.lanes[lane] += __expf(in[i].lanes[lane]) * tile[lane];
  tile[threadIdx.x] =
      __shfl_xor_sync(~0u, sum.lanes[0], 1) + __reduce_max_sync(~0u, int(*n / n[1]));
  cooperative_groups::this_thread_block().sync();
  out[threadIdx.x] = sum;
  atomicAdd(h, __hfma2(h[1], h2exp(h[2]), __float2half2_rn(tile[1])));
  atomicAdd(b, __hmax2(b[1], __float2bfloat162_rn(float(f[0]))));
  f[1] = __nv_fp8_e4m3(tile[2]);
}
