// Tensor::index and Tensor::index_put_, by the rules of Python's `tensor[...]`.
#include "shortcuts.h"

KW_BEGIN(at)

namespace {

using Indices = ArrayRef<indexing::TensorIndex>;
using IndexKind = indexing::TensorIndex::Kind;

bool is_mask(const Tensor& index) {
  return index.scalar_type() == kBool || index.scalar_type() == kByte;
}

int64_t dimensions_used_by(const indexing::TensorIndex& index) {
  if (index.kind == IndexKind::Tensor) return is_mask(index.tensor) ? index.tensor.dim() : 1;
  return index.kind == IndexKind::Integer || index.kind == IndexKind::Range;
}

// A view by all indices but the tensors, and those tensors by the view's dimension.
struct Selection {
  Tensor view;
  List<std::optional<Tensor>> tensors;
};

Selection select_by(const Tensor& self, Indices indices) {
  int64_t named = 0;
  for (const auto& index : indices) named += dimensions_used_by(index);
  TORCH_CHECK_INDEX(named <= self.dim(), "too many indices for tensor of dimension ", self.dim());
  Selection part{self.alias(), {}};
  Tensor& view = part.view;
  int64_t at = 0, covered = 0;
  for (const auto& index : indices) {
    const Tensor& tensor = index.tensor;
    if (index.kind == IndexKind::Integer) {
      view = view.select(at, index.integer);
    } else if (index.kind == IndexKind::Range) {
      view = view.slice(at++, index.range.start, index.range.stop, index.range.step);
    } else if (index.kind == IndexKind::NewAxis) {
      view = view.unsqueeze(at++);
    } else if (index.kind == IndexKind::Dots) {
      at += self.dim() - named;
    } else if (tensor.dim() == 0 && isIntegralType(tensor.scalar_type(), false) &&
               !is_mask(tensor)) {
      view = view.select(at, tensor.item<int64_t>());
    } else {
      const bool adds_axis = tensor.dim() == 0 && is_mask(tensor);
      if (adds_axis) view = view.unsqueeze(at);
      for (; covered < at; ++covered) part.tensors.push_back(nullopt);
      part.tensors.push_back(adds_axis ? tensor.unsqueeze(0) : tensor);
      covered = at += adds_axis ? 1 : dimensions_used_by(index);
    }
  }
  return part;
}

// Converts a number as torch's `index_put_` does, which lets a narrow float type overflow.
Tensor scalar_to_tensor(ScalarType dtype, const Scalar& value) {
  if (!kernel_wheels::is_narrow_float(dtype)) return full({}, value, dtype);
  return kernel_wheels::as_tensor(value.toDouble()).to(dtype);
}

}  // namespace

Tensor Tensor::operator[](const Tensor& index) const {
  TORCH_CHECK_INDEX(index.defined() && index.dim() == 0,
                    "Can only index with tensors that are scalars (zero-dim)");
  TORCH_CHECK_INDEX(isIntegralType(index.scalar_type(), false),
                    "Can only index tensors with integral scalars");
  return select(0, index.item<int64_t>());
}

Tensor Tensor::index(Indices indices) const {
  const auto [view, tensors] = select_by(*this, indices);
  return tensors.empty() ? view : view.index(tensors);
}

Tensor& Tensor::index_put_(Indices indices, const Tensor& value) {
  const auto [view, tensors] = select_by(*this, indices);
  Tensor source = value;
  if (tensors.empty() && source.dim() == 0 && view.dim() > 0 && source.is_cpu()) {
    view.fill_(source);
    return *this;
  }
  const int64_t rank = tensors.empty() ? view.dim() : 0;
  while (source.dim() > rank && source.size(0) == 1) source = source.squeeze(0);
  if (tensors.empty()) {
    view.copy_(source);
  } else {
    view.index_put_(tensors, source);
  }
  return *this;
}

Tensor& Tensor::index_put_(Indices indices, const Scalar& value) {
  return index_put_(indices, scalar_to_tensor(scalar_type(), value));
}

Tensor Tensor::index(std::initializer_list<indexing::TensorIndex> indices) const {
  return index(Indices(indices));
}

Tensor& Tensor::index_put_(std::initializer_list<indexing::TensorIndex> indices,
                           const Tensor& value) {
  return index_put_(Indices(indices), value);
}

Tensor& Tensor::index_put_(std::initializer_list<indexing::TensorIndex> indices,
                           const Scalar& value) {
  return index_put_(Indices(indices), value);
}

KW_END
