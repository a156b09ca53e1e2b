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

// Many live values, so that the optimiser weighs registers against occupancy.
template <class T, int kLive, int kThreads>
__global__ void __launch_bounds__(kThreads) pressure(const T* in, T* out, int count) {
  T live[kLive];
  for (int i = 0; i < kLive; ++i) live[i] = in[threadIdx.x + i * count];
  for (int step = 0; step < count; ++step) {
    T x = sin(live[0]) + pow(live[1], in[step]);
#pragma unroll
    for (int i = 0; i < kLive; ++i) live[i] = live[i] * x + in[step * count + i];
  }
  for (int i = 0; i < kLive; ++i) out[threadIdx.x + i * count] = live[i];
}
template <class T, int... kLive>
void* const kPressure[] = {(void*)pressure<T, kLive, 0>..., (void*)pressure<T, kLive, 256>...};
void* const* pressures(bool wide) {
  return wide ? kPressure<double, 2, 6, 14, 28, 60> : kPressure<float, 2, 12, 28, 56, 120>;
}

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
