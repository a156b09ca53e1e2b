// at::parallel_for on torch's own thread pool.
#pragma once

#include <kernel_wheels/config.h>

#include <functional>

KW_BEGIN(at)

namespace internal {
constexpr int64_t GRAIN_SIZE = 32768;
}

int get_num_threads();
int get_thread_num();
void parallel_for(int64_t begin, int64_t end, int64_t grain_size,
                  const std::function<void(int64_t, int64_t)>& body);

// std::function would copy a lambda to the heap.
template <typename F>
void parallel_for(int64_t begin, int64_t end, int64_t grain_size, const F& body) {
  parallel_for(begin, end, grain_size, std::function<void(int64_t, int64_t)>(std::cref(body)));
}

KW_END
