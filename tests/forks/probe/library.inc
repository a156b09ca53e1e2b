// The namespace is the module's name, so that both builds of the probe fit into one process.
#define LIBRARY(name, ...) TORCH_LIBRARY(name, __VA_ARGS__)
#define FRAGMENT(name, ...) TORCH_LIBRARY_FRAGMENT(name, __VA_ARGS__)
#define KERNELS(name, ...) TORCH_LIBRARY_IMPL(name, __VA_ARGS__)

namespace {

Tensor scaled(const Tensor& x, double factor, const std::optional<Tensor>& bias) {
  return bias ? x * factor + *bias : x * factor;
}

Tensor& doubled(Tensor& x) { return x.mul_(2); }

std::tuple<Tensor, int64_t> shaped(at::TensorList parts, at::IntArrayRef shape, at::ScalarType dtype) {
  return {at::cat(parts).reshape(shape).to(dtype), static_cast<int64_t>(parts.size())};
}

const auto registered = torch::RegisterOperators().op(
    C10_STRINGIZE(TORCH_EXTENSION_NAME) "_old::negated", [](Tensor x) { return -x; });

}  // namespace

LIBRARY(TORCH_EXTENSION_NAME, m) {
  torch::Library& library = m;
  library.set_python_module("no.such.module");
  m.def("scaled(Tensor x, float factor=2.0, *, Tensor? bias=None) -> Tensor",
        {at::Tag::pt2_compliant_tag});
  m.def(TORCH_SELECTIVE_SCHEMA(C10_STRINGIZE(TORCH_EXTENSION_NAME) "::doubled(Tensor(a!) x) -> Tensor(a!)"));
  m.impl("doubled", torch::kCPU, &doubled);
  m.def("inferred", &scaled);
  m.def("inferred_pair", [](int64_t n) { return std::make_tuple(n, 0.5); });
  m.def("shaped(Tensor[] parts,\n  SymInt[2] shape, ScalarType dtype) -> (Tensor joined, int)", shaped);
  m.def("repeated(Tensor x, SymInt times, int[] more) -> Tensor", [](Tensor x, c10::SymInt times, c10::List<int64_t> more) {
    return at::empty_symint({x.sym_size(0) * times + more.get(0)}, x.options()).fill_(1);
  });
  m.def("rejects_type(Tensor x) -> ()", [](const Tensor&) { TORCH_CHECK_TYPE(false, "no"); });
  m.def("only_on_cuda(Tensor x) -> ()");
  m.impl("only_on_cuda", torch::dispatch(c10::DispatchKey::CUDA, [](const Tensor&) {}));
}

FRAGMENT(TORCH_EXTENSION_NAME, m) {
  m.def("scaled.twice(Tensor x, str word) -> str", [](Tensor, std::string word) { return word + word; });
}

KERNELS(TORCH_EXTENSION_NAME, CPU, m) { m.impl(TORCH_SELECTIVE_NAME(C10_STRINGIZE(TORCH_EXTENSION_NAME) "::scaled"), TORCH_FN(scaled)); }

KERNELS(TORCH_EXTENSION_NAME, Meta, m) {
  m.impl("scaled", torch::CppFunction(&scaled));
}
