__device__ float offset = 0.5f;

__device__ float scaled(float value) { return 3 * value; }
