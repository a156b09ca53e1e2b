// FP8 matrix products of a warpgroup: D (64 x n) += A (64 x 32) times the transpose of B (n x 32).
//
// Lane 4g + c of warp w holds, in d[4j + 2h + e], row 16w + 8h + g and column 8j + 2c + e of D.
#pragma once

#include <cstdint>

#include "ptx.cuh"

namespace hopper_fp8::mla {

// In shared memory, a matrix is cut into panels of 64 columns, each with the 64-byte swizzle.
constexpr int kPanelWidth = 64;
constexpr int kStepWidth = 32;  // the columns of A and B that one instruction takes

// Where a row's `piece`th 16 bytes are in a panel.
__device__ inline int swizzled(int row, int piece) {
  return row * kPanelWidth + (piece ^ (row / 2 % 4)) * 16;
}

// An operand in shared memory, `offset` bytes after a panel that is aligned to 512 bytes.
class SharedOperand {
 public:
  __device__ explicit SharedOperand(const void* panel) : start_(shared_address(panel) / 16) {}

  __device__ uint64_t descriptor(int offset) const {
    constexpr uint64_t kSwizzle64 = uint64_t{2} << 62;
    constexpr uint64_t kStrideOf8Rows = uint64_t{8 * kPanelWidth / 16} << 32;
    return kSwizzle64 | kStrideOf8Rows | (start_ + offset / 16);
  }

 private:
  uint32_t start_;
};

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kCount>
__device__ void wait_for_products(float (&d)[kCount]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  // Keeps the compiler from reading d before the wait.
#pragma unroll
  for (float& element : d) asm volatile("" : "+f"(element)::"memory");
}

#define EIGHT_FROM(i)                                                                         \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
      "+f"(d[i + 6]), "+f"(d[i + 7])
#define FIRST_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define FIRST_16 FIRST_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define FIRST_32 \
  FIRST_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA(n, d, a_and_b, add)                                                          \
  "{\n.reg .pred add;\nsetp.ne.b32 add, " add ", 0;\nwgmma.mma_async.sync.aligned.m64n" #n \
  "k32.f32.e4m3.e4m3 {" d "}, " a_and_b ", add, 1, 1;\n}"

// Without `add`, the product replaces d.
__device__ inline void multiply(float (&d)[32], uint64_t a, uint64_t b, int add) {
  asm volatile(WGMMA(64, FIRST_32, "%32, %33", "%34")
               : EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24)
               : "l"(a), "l"(b), "r"(add));
}

// A in registers: x and y hold columns 4c to 4c + 3 of rows g and g + 8; z and w, 16 columns later.
__device__ inline void multiply(float (&d)[32], uint4 a, uint64_t b, int add) {
  asm volatile(WGMMA(64, FIRST_32, "{%32, %33, %34, %35}, %36", "%37")
               : EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"(add));
}

__device__ inline void multiply(float (&d)[16], uint4 a, uint64_t b, int add) {
  asm volatile(WGMMA(32, FIRST_16, "{%16, %17, %18, %19}, %20", "%21")
               : EIGHT_FROM(0), EIGHT_FROM(8)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"(add));
}

__device__ inline void multiply(float (&d)[8], uint4 a, uint64_t b, int add) {
  asm volatile(WGMMA(16, FIRST_8, "{%8, %9, %10, %11}, %12", "%13")
               : EIGHT_FROM(0)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "r"(add));
}

#undef WGMMA
#undef FIRST_32
#undef FIRST_16
#undef FIRST_8
#undef EIGHT_FROM

}  // namespace hopper_fp8::mla
