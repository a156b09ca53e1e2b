// What a fork's TORCH_LIBRARY blocks declare.
#pragma once

#include <kernel_wheels/operator.h>

namespace kernel_wheels {

struct Registrations {
  struct Definition {
    std::string name_space;
    std::string schema;
    std::vector<std::string> tags;
  };
  struct Kernel {
    std::string name_space;
    std::string dispatch_key;
    Operator op;
  };

  std::vector<Definition> definitions;
  std::vector<Kernel> kernels;
};

// Runs `block` later, where its errors can be caught. In a static initialiser they would abort.
void defer_registration(std::function<void(Registrations&)> block);

}  // namespace kernel_wheels
