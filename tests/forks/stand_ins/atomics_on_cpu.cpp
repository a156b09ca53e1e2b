// The bridge's 16-bit atomics for HIP, with CPU threads in place of a GPU's.
#include <cstdio>
#include <thread>
#include <vector>

template <typename T>
T atomicAdd(T* sum, T value);
unsigned atomicCAS(unsigned* word, unsigned expected, unsigned next) {
  return __sync_val_compare_and_swap(word, expected, next);
}

#include <kernel_wheels/atomics.h>

template <typename T>
void print_sums() {
  alignas(4) T sums[4] = {0.f, 0.f, 0.f, 7.f};
  std::vector<std::thread> threads;
  for (int n = 0; n < 6; ++n) {
    threads.emplace_back([&sums, n] {
      for (int i = 0; i < 50; ++i) gpuAtomicAdd(&sums[n % 3], T(n % 3 == 1 ? -2.f : 1.f));
    });
  }
  for (auto& thread : threads) thread.join();
  const float before = gpuAtomicAdd(&sums[3], T(1.f));
  for (const float sum : sums) std::printf("%g ", sum);
  std::printf("%g\n", before);
}

int main() {
  print_sums<at::Half>();
  print_sums<at::BFloat16>();
}
