// Calls one of ATen's functions with seeded arguments. tests/helpers/aten_calls.py writes the list.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <pybind11/stl.h>

#include "cases.h"

// Gives each parameter a value that is often valid. It owns what the references point to.
class Draw {
 public:
  Draw(std::vector<Tensor> tensors, uint64_t seed) : tensors_(std::move(tensors)), state_(seed) {}

  uint64_t below(uint64_t count) {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return (state_ >> 33) % count;
  }
  bool flag() { return below(2); }
  int64_t integer() { return pick<int64_t>({0, 0, 1, 1, 1, 2, 2, -1}); }
  double real() { return pick({0.5, 0.25, 1.0, 2.0}); }
  at::Scalar scalar() { return pick<at::Scalar>({2, 1, 0, -3, 0.5, 1.5, true}); }
  std::string_view text() { return pick({"floor", "sum", "L", "none", "constant", "reduced"}); }
  at::ScalarType dtype() { return pick({at::kFloat, at::kDouble, at::kLong}); }
  at::TensorOptions options() { return flag() ? at::TensorOptions() : dtype(); }
  at::Generator generator() { return at::detail::createCPUGenerator(below(100)); }
  Tensor& tensor() { return tensors_[next_++ % tensors_.size()]; }

  template <typename T, typename Make>
  c10::ArrayRef<T> list(Make make) {
    auto items = std::make_shared<std::vector<T>>();
    for (auto count = pick({1, 2, 2, 3}); count > 0; --count) items->push_back(make());
    kept_.push_back(items);
    return *items;
  }
  at::IntArrayRef integers() { return list<int64_t>([&] { return integer(); }); }
  at::SymIntArrayRef sizes() { return list<c10::SymInt>([&] { return integer(); }); }
  c10::ArrayRef<double> reals() { return list<double>([&] { return real(); }); }
  c10::ArrayRef<at::Scalar> scalars() { return list<at::Scalar>([&] { return scalar(); }); }
  at::TensorList tensors() { return list<Tensor>([&] { return tensor(); }); }
  c10::List<std::optional<Tensor>> indices() {
    c10::List<std::optional<Tensor>> all;
    if (flag()) all.push_back(std::nullopt);
    all.push_back(at::ones({2}, at::kLong));
    return all;
  }

 private:
  template <typename T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

  std::vector<Tensor> tensors_;
  std::vector<std::shared_ptr<void>> kept_;
  uint64_t state_;
  size_t next_ = 0;
};

struct Outcome {
  void add(const Tensor& tensor) { tensors.push_back(tensor.defined() ? std::optional(tensor) : std::nullopt); }
  void add(const std::vector<Tensor>& all) {
    for (const Tensor& tensor : all) add(tensor);
  }
  void add(const at::Scalar& number) { text += words(number.type(), number.toComplexDouble()); }
  void add(at::ScalarType dtype) { text += words(dtype); }
  template <typename... T>
  void add(const std::tuple<T...>& all) {
    std::apply([&](const auto&... item) { (add(item), ...); }, all);
  }

  std::vector<std::optional<Tensor>> tensors;
  std::string text;
};

inline std::tuple<std::vector<std::optional<Tensor>>, std::string> call_operator(
    const std::string& name, std::vector<Tensor> tensors, int64_t seed) {
  static const std::pair<const char*, void (*)(Draw&, Outcome&)> calls[] = {
#define CALL(name, ...) {name, [](Draw& d, Outcome& out) { __VA_ARGS__; }},
#include "operators.inc"
#undef CALL
  };
  Draw draw(std::move(tensors), seed);
  Outcome outcome;
  for (const auto& [known, call] : calls) {
    if (name == known) call(draw, outcome);
  }
  return {outcome.tensors, outcome.text};
}
