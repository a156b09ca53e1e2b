// The messages are torch's, since a fork's tests may match them.
#include <kernel_wheels/tensor_checks.h>

#include <algorithm>
#include <string>

KW_BEGIN(at)

namespace {

std::string named(const TensorArg& argument) {
  const std::string name = c10::str("'", argument.name, "'");
  return argument.pos ? c10::str("argument #", argument.pos, " ", name) : name;
}

std::string type_name(const Tensor& tensor) {
  const char* other = tensor.is_meta() ? "Meta" : "PrivateUse1";
  const char* backend = tensor.is_cpu() ? "CPU" : tensor.is_cuda() ? "CUDA" : other;
  return c10::str(backend, tensor.scalar_type(), "Type");
}

std::string checking(CheckedFrom from) {
  return c10::str(" (while checking arguments for ", from, ")");
}

template <class Value>
void require_same(CheckedFrom from, const TensorArg& first, const TensorArg& second,
                  const char* what, const char* unit, const Value& one, const Value& other) {
  TORCH_CHECK(one == other, "Expected tensor for ", named(first), " to have ", what,
              " as tensor for ", named(second), "; but ", unit, one, " does not equal ", other,
              checking(from));
}

void with_the_first(CheckedFrom from, ArrayRef<TensorArg> arguments,
                    void (*check)(CheckedFrom, const TensorArg&, const TensorArg&)) {
  const TensorArg* first = nullptr;
  for (const TensorArg& argument : arguments) {
    if (!argument->defined()) continue;
    if (first) check(from, *first, argument);
    if (!first) first = &argument;
  }
}

}  // namespace

void checkDefined(CheckedFrom from, const TensorArg& argument) {
  TORCH_CHECK(argument->defined(), "Expected tensor for ", named(argument),
              " to be non-null, but it was undefined ", checking(from));
}

void checkContiguous(CheckedFrom from, const TensorArg& argument) {
  TORCH_CHECK(argument->is_contiguous(),
              "Expected contiguous tensor, but got non-contiguous tensor for ", named(argument),
              checking(from));
}

void checkDim(CheckedFrom from, const TensorArg& argument, int64_t dim) {
  TORCH_CHECK(argument->dim() == dim, "Expected ", dim, "-dimensional tensor, but got ",
              argument->dim(), "-dimensional tensor for ", named(argument), checking(from));
}

void checkDimRange(CheckedFrom from, const TensorArg& argument, int64_t start, int64_t end) {
  TORCH_CHECK(argument->dim() >= start && argument->dim() < end, "Expected ", start, " to ",
              end - 1, " dimensions, but got ", argument->dim(), "-dimensional tensor for ",
              named(argument), checking(from));
}

void checkNumel(CheckedFrom from, const TensorArg& argument, int64_t numel) {
  TORCH_CHECK(argument->numel() == numel, "Expected tensor for ", named(argument), " to have ",
              numel, " elements; but it actually has ", argument->numel(), " elements",
              checking(from));
}

void checkSize(CheckedFrom from, const TensorArg& argument, IntArrayRef sizes) {
  checkDim(from, argument, sizes.size());
  TORCH_CHECK(argument->sizes() == sizes, "Expected tensor of size ", sizes,
              ", but got tensor of size ", argument->sizes(), " for ", named(argument),
              checking(from));
}

void checkSize(CheckedFrom from, const TensorArg& argument, int64_t dim, int64_t size) {
  TORCH_CHECK(argument->size(dim) == size, "Expected tensor to have size ", size, " at dimension ",
              dim, ", but got size ", argument->size(dim), " for ", named(argument),
              checking(from));
}

void checkScalarType(CheckedFrom from, const TensorArg& argument, ScalarType type) {
  TORCH_CHECK(argument->scalar_type() == type, "Expected tensor for ", named(argument),
              " to have scalar type ", type, "; but got ", type_name(*argument), " instead",
              checking(from));
}

void checkScalarTypes(CheckedFrom from, const TensorArg& argument, ArrayRef<ScalarType> types) {
  if (std::count(types.begin(), types.end(), argument->scalar_type())) return;
  std::string listed;
  for (ScalarType type : types) listed += c10::str(listed.empty() ? "" : ", ", type);
  TORCH_CHECK(false, "Expected tensor for ", named(argument),
              " to have one of the following scalar types: ", listed, "; but got ",
              type_name(*argument), " instead", checking(from));
}

void checkSameDim(CheckedFrom from, const TensorArg& first, const TensorArg& second) {
  require_same(from, first, second, "the same dimension", "", first->dim(), second->dim());
}

void checkSameGPU(CheckedFrom from, const TensorArg& first, const TensorArg& second) {
  std::string on_cpu;
  for (const TensorArg* argument : {&first, &second}) {
    if ((*argument)->is_cpu()) on_cpu += c10::str("Tensor for ", named(*argument), " is on CPU, ");
  }
  TORCH_CHECK(on_cpu.empty(), on_cpu, "but expected ",
              first->is_cpu() || second->is_cpu() ? "it" : "them", " to be on GPU", checking(from));
  require_same<int64_t>(from, first, second, "the same device", "device ", first->get_device(),
                        second->get_device());
}

void checkSameNumel(CheckedFrom from, const TensorArg& first, const TensorArg& second) {
  require_same(from, first, second, "same number of elements", "", first->numel(), second->numel());
}

void checkSameSize(CheckedFrom from, const TensorArg& first, const TensorArg& second) {
  require_same(from, first, second, "same size", "", first->sizes(), second->sizes());
}

void checkSameType(CheckedFrom from, const TensorArg& first, const TensorArg& second) {
  require_same(from, first, second, "the same type", "type ", type_name(*first),
               type_name(*second));
}

void checkAllDefined(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  for (const TensorArg& argument : arguments) checkDefined(from, argument);
}

void checkAllContiguous(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  for (const TensorArg& argument : arguments) {
    if (argument->defined()) checkContiguous(from, argument);
  }
}

void checkAllSameGPU(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  with_the_first(from, arguments, checkSameGPU);
}

void checkAllSameNumel(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  with_the_first(from, arguments, checkSameNumel);
}

void checkAllSameSize(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  with_the_first(from, arguments, checkSameSize);
}

void checkAllSameType(CheckedFrom from, ArrayRef<TensorArg> arguments) {
  with_the_first(from, arguments, checkSameType);
}

KW_END
