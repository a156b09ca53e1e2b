// A kernel that launches another unit's kernel, which needs the device runtime too.
__global__ void scale(float* values);

__global__ void nested(float* values, int count) { scale<<<1, count>>>(values); }

void launch_nested(float* values, int count) { nested<<<1, 1>>>(values, count); }
