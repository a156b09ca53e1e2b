// The checks of ATen/TensorUtils.h, which name the argument that is wrong.
#pragma once

#include <kernel_wheels/tensor.h>

KW_BEGIN(at)

using CheckedFrom = const char*;

struct TensorArg {
  const Tensor& tensor;
  const char* name;
  int pos;  // from 1; 0 for `self` or a result

  TensorArg(const Tensor& tensor, const char* name, int pos)
      : tensor(tensor), name(name), pos(pos) {}
  TensorArg(Tensor&&, const char*, int) = delete;
  const Tensor* operator->() const { return &tensor; }
  const Tensor& operator*() const { return tensor; }
};

void checkDefined(CheckedFrom from, const TensorArg& argument);
void checkContiguous(CheckedFrom from, const TensorArg& argument);
void checkDim(CheckedFrom from, const TensorArg& argument, int64_t dim);
void checkDimRange(CheckedFrom from, const TensorArg& argument, int64_t start, int64_t end);
void checkNumel(CheckedFrom from, const TensorArg& argument, int64_t numel);
void checkSize(CheckedFrom from, const TensorArg& argument, IntArrayRef sizes);
void checkSize(CheckedFrom from, const TensorArg& argument, int64_t dim, int64_t size);
void checkScalarType(CheckedFrom from, const TensorArg& argument, ScalarType type);
void checkScalarTypes(CheckedFrom from, const TensorArg& argument, ArrayRef<ScalarType> types);

void checkSameDim(CheckedFrom from, const TensorArg& first, const TensorArg& second);
void checkSameGPU(CheckedFrom from, const TensorArg& first, const TensorArg& second);
void checkSameNumel(CheckedFrom from, const TensorArg& first, const TensorArg& second);
void checkSameSize(CheckedFrom from, const TensorArg& first, const TensorArg& second);
void checkSameType(CheckedFrom from, const TensorArg& first, const TensorArg& second);

// All but the first skip undefined tensors.
void checkAllDefined(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllContiguous(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllSameGPU(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllSameNumel(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllSameSize(CheckedFrom from, ArrayRef<TensorArg> arguments);
void checkAllSameType(CheckedFrom from, ArrayRef<TensorArg> arguments);

KW_END
