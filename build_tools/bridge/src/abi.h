// What differs between the two ABIs: src/aten/ answers for the stable one, src/libtorch/ for ATen.
#pragma once

#include <kernel_wheels/boxing.h>

#include <atomic>

namespace kernel_wheels {

// A tensor remembers its shape until code that could change it has run: Python, between two
// operators, or an ATen operator.
inline std::atomic<uint64_t> shape_generation{1};
inline void forget_shapes() { shape_generation.fetch_add(1, std::memory_order_relaxed); }

at::Tensor adopt(AtenTensorHandle owned);
AtenTensorHandle new_handle(const at::Tensor& tensor);

// Throws unless the running torch numbers its dtypes, devices and layouts as our headers do.
void check_enum_codes();

// Of the operators that the fork's static initialisers gave to a real dispatcher.
std::vector<std::string> schemas_defined_on_load();

}  // namespace kernel_wheels
