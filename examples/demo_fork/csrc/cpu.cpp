#include <ATen/Parallel.h>

#include "ops.h"

void rms_norm_cpu(const at::Tensor& x, const std::optional<at::Tensor>& weight, float eps,
                  at::Tensor& out) {
  const int64_t width = x.size(1);
  DISPATCH_FLOATS(x.scalar_type(), "rms_norm", [&] {
    using T = Wide<scalar_t>;
    const scalar_t* in = x.const_data_ptr<scalar_t>();
    const scalar_t* gain = weight ? weight->const_data_ptr<scalar_t>() : nullptr;
    scalar_t* result = out.data_ptr<scalar_t>();
    at::parallel_for(0, x.size(0), 16, [&](int64_t first, int64_t last) {
      for (int64_t start = first * width; start < last * width; start += width) {
        T squares = 0;
        for (int64_t i = 0; i < width; ++i) squares += T(in[start + i]) * T(in[start + i]);
        const T scale = 1 / std::sqrt(squares / width + eps);
        for (int64_t i = 0; i < width; ++i) {
          result[start + i] = T(in[start + i]) * scale * (gain ? T(gain[i]) : T(1));
        }
      }
    });
  });
}

void add_scaled_cpu(at::Tensor& y, const at::Tensor& x, float alpha) {
  DISPATCH_FLOATS(x.scalar_type(), "add_scaled_", [&] {
    using T = Wide<scalar_t>;
    const scalar_t* in = x.const_data_ptr<scalar_t>();
    scalar_t* sum = y.data_ptr<scalar_t>();
    for (int64_t i = 0, n = x.numel(); i < n; ++i) sum[i] = T(sum[i]) + alpha * T(in[i]);
  });
}
