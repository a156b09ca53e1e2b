// Both are defined in another unit, which only a device link can reach.
extern __device__ float offset;
__device__ float scaled(float value);

__global__ void scale(float* values) { values[threadIdx.x] = scaled(values[threadIdx.x]) + offset; }

void launch_scale(float* values, int count) { scale<<<1, count>>>(values); }
