// at::Generator, by calls to the `torch.Generator` that it wraps.
#include <kernel_wheels/operator.h>

#include <map>

#include "../python/api.h"
#include "call.h"

namespace kernel_wheels {

at::Generator Box<at::Generator>::unbox(StableIValue slot, Unboxing&) {
  const HoldGil gil;
  Ref object(reinterpret_cast<Object>(slot));
  const Ref place(python().PyObject_GetAttrString(object, "device"));
  const c10::Device device(std::string(text_of(Ref(python().PyObject_Str(place)))));
  if (device.is_cuda()) {
    return at::Generator(std::make_shared<at::CUDAGeneratorImpl>(object.release(), device));
  }
  return at::Generator(std::make_shared<at::CPUGeneratorImpl>(object.release(), device));
}

StableIValue Box<at::Generator>::box(const at::Generator& generator) {
  return CallBox<c10::GeneratorImpl>::box(*generator.get<c10::GeneratorImpl>());
}

StableIValue CallBox<c10::GeneratorImpl>::box(const c10::GeneratorImpl& impl) {
  const HoldGil gil;
  return reinterpret_cast<StableIValue>(Ref::borrowed(impl.python_object()).release());
}

const at::Generator& default_generator(c10::Device device) {
  // Never destroyed: a thread that exits must not ask for the GIL.
  thread_local auto& known = *new std::map<std::string, at::Generator>;
  at::Generator& generator = known[device.str()];
  if (!generator.defined()) generator = call_in_python<at::Generator>("default_generator", device);
  return generator;
}

at::Generator new_generator(c10::Device device, std::optional<uint64_t> seed) {
  auto generator = call_in_python<at::Generator>("new_generator", device);
  if (seed) generator.set_current_seed(*seed);
  return generator;
}

}  // namespace kernel_wheels

using kernel_wheels::call_in_python;

KW_BEGIN(c10)

GeneratorImpl::~GeneratorImpl() {
  static const auto is_running = kernel_wheels::Python::find<int()>("Py_IsInitialized");
  if (!is_running()) return;  // a static generator outlives Python
  const kernel_wheels::HoldGil gil;
  kernel_wheels::python().Py_DecRef(object_);
}

// A slot's int is signed, so seeds and offsets cross with the same bits.
uint64_t GeneratorImpl::current_seed() const { return call_in_python<int64_t>("get_seed", *this); }

void GeneratorImpl::set_current_seed(uint64_t seed) {
  call_in_python<void>("set_seed", *this, static_cast<int64_t>(seed));
}

uint64_t GeneratorImpl::get_offset() const { return call_in_python<int64_t>("get_offset", *this); }

void GeneratorImpl::set_offset(uint64_t offset) {
  call_in_python<void>("set_offset", *this, static_cast<int64_t>(offset));
}

KW_END

KW_BEGIN(at)

Tensor Generator::get_state() const { return call_in_python<Tensor>("get_state", *this); }

void Generator::set_state(const Tensor& state) { call_in_python<void>("set_state", *this, state); }

Generator Generator::clone() const { return call_in_python<Generator>("clone_generator", *this); }

KW_END
