#include <cutlass/gemm/device/gemm.h>

using Columns = cutlass::layout::ColumnMajor;
using Gemm = cutlass::gemm::device::Gemm<float, Columns, float, Columns, float, Columns>;

bool multiply(const Gemm::Arguments& arguments) {
  return Gemm()(arguments) == cutlass::Status::kSuccess;
}
