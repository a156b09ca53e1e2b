// The probe is compiled twice, against the bridge and against real torch, and the two are compared.
#pragma once

#include <torch/extension.h>

using at::Tensor;

using TensorCases = std::map<std::string, Tensor (*)(Tensor)>;
using TextCases = std::map<std::string, std::string (*)(Tensor)>;

// The tests find the cases by these two macros.
#define TENSOR(name, ...) {#name, [](Tensor x) -> Tensor { __VA_ARGS__; }},
#define TEXT(name, ...) {#name, [](Tensor x) -> std::string { __VA_ARGS__; }},

template <typename... Parts>
std::string words(const Parts&... parts) {
  std::string text;
  ((text += c10::str(parts, " ")), ...);
  return text;
}

inline void define_cases(py::module_& m, const TensorCases& tensors, const TextCases& texts) {
  m.def("tensor_case", [&](const std::string& name, Tensor x) { return tensors.at(name)(x); });
  m.def("text_case", [&](const std::string& name, Tensor x) { return texts.at(name)(x); });
}
