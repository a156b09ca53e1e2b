// A strided tensor as a kernel's argument.
#pragma once

#include <kernel_wheels/cuda.h>
#include <kernel_wheels/index_math.h>

#define MAX_TENSORINFO_DIMS 25

KW_BEGIN(at::cuda::detail)

using at::native::canUse32BitIndexMath;

template <typename T, typename Index>
struct TensorInfo {
  T* data = nullptr;
  Index sizes[MAX_TENSORINFO_DIMS];
  Index strides[MAX_TENSORINFO_DIMS];
  int dims = 0;

  TensorInfo() = default;

  template <typename Size>
  TensorInfo(T* first, int count, const Size* all_sizes, const Size* all_strides)
      : data(first), dims(count) {
    TORCH_CHECK(count < MAX_TENSORINFO_DIMS, "CUDA Tensors cannot have more than 25 dimensions");
    std::copy_n(all_sizes, count, sizes);
    std::copy_n(all_strides, count, strides);
  }

  void reduceDim(int dim) {
    TORCH_CHECK(0 <= dim && dim < dims, "expected dim between 0 and dims - 1");
    sizes[dim] = 1;
  }

  C10_HOST_DEVICE bool isContiguous() const { return dims == 1 && strides[0] == 1; }
};

template <typename T, typename Index>
TensorInfo<T, Index> getTensorInfo(const Tensor& tensor) {
  return {tensor.data_ptr<std::remove_const_t<T>>(), static_cast<int>(tensor.dim()),
          tensor.sizes().data(), tensor.strides().data()};
}

// With -1 for Dims, the number of dimensions is read at run time.
template <typename T, typename Index, int Dims>
struct IndexToOffset {
  static C10_HOST_DEVICE Index get(Index position, const TensorInfo<T, Index>& info) {
    Index inner = 0;
    for (int dim = Dims == -1 ? info.dims : Dims; --dim > 0; position /= info.sizes[dim]) {
      inner += position % info.sizes[dim] * info.strides[dim];
    }
    return position * info.strides[0] + inner;
  }
};

KW_END
