#include <kernel_wheels/parallel.h>

#include <atomic>

#include "../abi.h"

KW_BEGIN(at)

int get_num_threads() {
  uint32_t count;
  KW_SHIM(torch_get_num_threads, &count);
  return static_cast<int>(count);
}

int get_thread_num() {
  uint32_t index;
  KW_SHIM(torch_get_thread_idx, &index);
  return static_cast<int>(index);
}

void parallel_for(int64_t begin, int64_t end, int64_t grain_size,
                  const std::function<void(int64_t, int64_t)>& body) {
  // The shim would reduce the body's exception to a status code, so save it and rethrow it.
  struct Loop {
    const std::function<void(int64_t, int64_t)>& body;
    std::atomic<bool> failed{false};
    std::exception_ptr error = nullptr;
  } loop{body};
  const auto run_chunk = [](int64_t first, int64_t last, void* context) {
    auto& loop = *static_cast<Loop*>(context);
    try {
      loop.body(first, last);
    } catch (...) {
      if (!loop.failed.exchange(true)) loop.error = std::current_exception();
    }
  };
  KW_SHIM(torch_parallel_for, begin, end, grain_size, run_chunk, &loop);
  if (loop.error) std::rethrow_exception(loop.error);
}

KW_END
