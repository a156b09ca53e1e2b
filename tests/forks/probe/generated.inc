// Functions for the generated calls of test_generated_calls.py, which finds the cases by these macros.
#define WITH_TENSOR(name, ...) {#name, [](Tensor x, Tensor y) -> Tensor { __VA_ARGS__; }},
#define WITH_NUMBER(name, ...) {#name, [](Tensor x, at::Scalar n) -> Tensor { __VA_ARGS__; }},
#define WITH_INTS(name, ...) {#name, [](Tensor x, int64_t a, int64_t b, int64_t c) -> Tensor { __VA_ARGS__; }},

namespace {

using at::indexing::Slice;

// Before 2.14, torch lets the double 2**63 through, into undefined behaviour.
int64_t whole(at::Scalar n) {
  TORCH_CHECK(!n.isFloatingPoint() || n.toDouble() != 0x1p63);
  return n.toLong();
}

const std::map<std::string, Tensor (*)(Tensor, Tensor)> with_tensor = {
WITH_TENSOR(add, return x + y)
WITH_TENSOR(sub, return x - y)
WITH_TENSOR(mul, return x * y)
WITH_TENSOR(div, return x / y)
WITH_TENSOR(add_, return x.add_(y))
WITH_TENSOR(sub_, return x.sub_(y))
WITH_TENSOR(mul_, return x.mul_(y))
WITH_TENSOR(div_, return x.div_(y))
WITH_TENSOR(add_to_copy, return x.clone().add_(y))
WITH_TENSOR(sub_from_copy, return x.clone().sub_(y))
WITH_TENSOR(mul_copy, return x.clone().mul_(y))
WITH_TENSOR(div_copy, return x.clone().div_(y))
WITH_TENSOR(add_itself, return x.add_(x))
WITH_TENSOR(add_overlapping, Tensor all = x.flatten().clone(); return all.slice(0, 1).add_(all.slice(0, 0, -1)))
WITH_TENSOR(copy_, return x.copy_(y))
WITH_TENSOR(index_put_, return x.index_put_({Slice()}, y))
WITH_TENSOR(type_as, return x.type_as(y))
WITH_TENSOR(view_as, return x.view_as(y))
WITH_TENSOR(expand_as, return x.expand_as(y))
WITH_TENSOR(to, return x.to(y.options()))
WITH_TENSOR(cat, return torch::cat({x, y}))
WITH_TENSOR(stack, return torch::stack({x, y}, -1))
};

const std::map<std::string, Tensor (*)(Tensor, at::Scalar)> with_number = {
WITH_NUMBER(add, return x + n)
WITH_NUMBER(sub, return x - n)
WITH_NUMBER(mul, return x * n)
WITH_NUMBER(div, return x / n)
WITH_NUMBER(add_to_number, return n + x)
WITH_NUMBER(add_, return x.add_(n))
WITH_NUMBER(sub_, return x.sub_(n))
WITH_NUMBER(mul_, return x.mul_(n))
WITH_NUMBER(div_, return x.div_(n))
WITH_NUMBER(mul_copy, return x.clone().mul_(n))
WITH_NUMBER(div_copy, return x.clone().div_(n))
WITH_NUMBER(fill_, return x.fill_(n))
WITH_NUMBER(fill_copy, return x.clone().fill_(n))
WITH_NUMBER(assign, x[0] = n; return x)
WITH_NUMBER(index_put_, return x.index_put_({0}, n))
WITH_NUMBER(full, return torch::full(x.sizes(), n, x.options()))
WITH_NUMBER(full_inferred, return torch::full(x.sizes(), n))
WITH_NUMBER(full_like, return torch::full_like(x, n))
WITH_NUMBER(new_full, return x.new_full(x.sizes(), n))
WITH_NUMBER(to_long, return torch::full({}, whole(n)))
WITH_NUMBER(tensor, return torch::tensor({n.toDouble(), 1.0}, x.options()))
WITH_NUMBER(tensor_of_ints, return torch::tensor({whole(n)}, x.options()))
};

const std::map<std::string, Tensor (*)(Tensor, int64_t, int64_t, int64_t)> with_ints = {
WITH_INTS(view, return x.view({a, b}))
WITH_INTS(reshape, return x.reshape({a, b, -1}))
WITH_INTS(flatten, return x.flatten(a, b))
WITH_INTS(transpose, return x.transpose(a, b))
WITH_INTS(slice, return x.slice(a, b, c))
WITH_INTS(narrow, return x.narrow(a, b, c))
WITH_INTS(select, return x.select(a, b))
WITH_INTS(element, return x[a])
WITH_INTS(index, return x.index({a, Slice(b, c)}))
WITH_INTS(index_steps, return x.index({"...", Slice(a, b, c)}))
WITH_INTS(index_all, return x.index({Slice()}))
WITH_INTS(squeeze, return x.unsqueeze(a).squeeze(b))
WITH_INTS(sum, return x.sum({a}, b > 0))
WITH_INTS(cumsum, return x.cumsum(a))
WITH_INTS(chunk, return x.chunk(a, b).back())
WITH_INTS(size, return torch::full({}, x.size(a) + x.stride(b)))
WITH_INTS(arange, return torch::arange(a, b, x.options()))
WITH_INTS(arange_far, return torch::arange(a * 1000, a * 1000 + b * 100, x.options()))
WITH_INTS(zeros, return torch::zeros({a, b}, x.options().requires_grad(c > 0)))
WITH_INTS(aten_zeros, return at::zeros({a, b}, x.options().requires_grad(c > 0)))
WITH_INTS(aten_zeros_like, return at::zeros_like(x, x.options().requires_grad(c > 0)))
WITH_INTS(new_ones, return x.new_ones({a}, x.options().requires_grad(c > 0)))
WITH_INTS(empty, return torch::empty({a, b, c}, x.options()))
};

// Each pair of these types as two overloads of one name, in both orders.
template <typename... T>
struct Overloads {
  template <typename A>
  static void after(py::module_& m, const std::string& first, const std::vector<std::string>& names) {
    size_t index = 0;
    (pair<A, T>(m, "either_" + first + "_or_" + names[index++]), ...);
  }
  template <typename A, typename B>
  static void pair(py::module_& m, const std::string& name) {
    if (std::is_same_v<A, B>) return;
    m.def(name.c_str(), &first<A>).def(name.c_str(), &second<B>);
  }
  template <typename A>
  static std::pair<std::string, A> first(A value) { return {"first", value}; }
  template <typename A>
  static std::pair<std::string, A> second(A value) { return {"second", value}; }
  static void define(py::module_& m, const std::vector<std::string>& names) {
    size_t index = 0;
    (after<T>(m, names[index++], names), ...);
  }
};

void define_generated(py::module_& m) {
  m.def("with_tensor", [](const std::string& name, Tensor x, Tensor y) { return with_tensor.at(name)(x, y); });
  m.def("with_ints", [](const std::string& name, Tensor x, int64_t a, int64_t b, int64_t c) { return with_ints.at(name)(x, a, b, c); });
  m.def("with_number", [](const std::string& name, Tensor x, bool n) { return with_number.at(name)(x, n); });
  m.def("with_number", [](const std::string& name, Tensor x, int64_t n) { return with_number.at(name)(x, n); });
  m.def("with_number", [](const std::string& name, Tensor x, uint64_t n) { return with_number.at(name)(x, n); });
  m.def("with_number", [](const std::string& name, Tensor x, double n) { return with_number.at(name)(x, n); });
  Overloads<bool, int, uint64_t, double, std::string, std::vector<int>, std::vector<double>, Tensor>::define(
      m, {"bool", "int", "uint64", "double", "string", "ints", "doubles", "tensor"});
}

}  // namespace
