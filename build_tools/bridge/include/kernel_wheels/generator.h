// Random number generators. The stable ABI has none, so each wraps a Python `torch.Generator`.
#pragma once

#include <kernel_wheels/options.h>

#include <memory>
#include <mutex>

KW_BEGIN(c10)

class GeneratorImpl {
 public:
  // Takes a reference to the Python object.
  GeneratorImpl(void* owned, Device device) : object_(owned), device_(device) {}
  GeneratorImpl(const GeneratorImpl&) = delete;
  virtual ~GeneratorImpl();

  void* python_object() const { return object_; }
  Device device() const { return device_; }
  uint64_t current_seed() const;
  void set_current_seed(uint64_t seed);
  uint64_t get_offset() const;
  void set_offset(uint64_t offset);

  // No two threads get the same one from the bridge. A thread that holds it may wait for the GIL,
  // so sharing it could deadlock.
  std::mutex mutex_;

 private:
  void* object_;
  Device device_;
};

KW_END

KW_BEGIN(at)

class Tensor;

struct CPUGeneratorImpl : GeneratorImpl {
  using GeneratorImpl::GeneratorImpl;
  static DeviceType device_type() { return kCPU; }
};

// While a graph is captured, the seed and the offset are in device memory and change per replay.
struct PhiloxCudaState {
  union Payload {
    uint64_t val;
    int64_t* ptr;
  };

  PhiloxCudaState() = default;
  PhiloxCudaState(uint64_t seed, uint64_t offset) : seed_{seed}, offset_{offset} {}
  PhiloxCudaState(int64_t* seed, int64_t* offset, uint64_t offset_in_graph)
      : offset_intragraph_(offset_in_graph), captured_(true) {
    seed_.ptr = seed;
    offset_.ptr = offset;
  }

  Payload seed_{}, offset_{};
  uint64_t offset_intragraph_ = 0;
  bool captured_ = false;
};

struct CUDAGeneratorImpl : GeneratorImpl {
  using GeneratorImpl::GeneratorImpl;
  static DeviceType device_type() { return kCUDA; }

  // Both reserve `increment` numbers for each GPU thread, and return the state before them.
  PhiloxCudaState philox_cuda_state(uint64_t increment);
  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t increment);
  uint64_t philox_offset_per_thread() const { return get_offset(); }
  void set_philox_offset_per_thread(uint64_t offset) { set_offset(offset); }
};

struct Generator {
  Generator() = default;
  explicit Generator(std::shared_ptr<GeneratorImpl> impl) : impl_(std::move(impl)) {}

  bool defined() const { return impl_ != nullptr; }
  template <typename T>
  T* get() const {
    TORCH_CHECK(defined(), "an undefined Generator was used");
    return static_cast<T*>(impl_.get());
  }

  Device device() const { return get<GeneratorImpl>()->device(); }
  std::mutex& mutex() { return get<GeneratorImpl>()->mutex_; }
  uint64_t current_seed() const { return get<GeneratorImpl>()->current_seed(); }
  void set_current_seed(uint64_t seed) { get<GeneratorImpl>()->set_current_seed(seed); }
  uint64_t get_offset() const { return get<GeneratorImpl>()->get_offset(); }
  void set_offset(uint64_t offset) { get<GeneratorImpl>()->set_offset(offset); }
  Tensor get_state() const;
  void set_state(const Tensor& state);
  Generator clone() const;

 private:
  std::shared_ptr<GeneratorImpl> impl_;
};

template <typename T>
T* check_generator(const std::optional<Generator>& generator) {
  TORCH_CHECK(generator, "Expected Generator but received nullopt");
  TORCH_CHECK(generator->device().type() == T::device_type(), "Expected a '", T::device_type(),
              "' device type for generator but found '", generator->device().type(), "'");
  return generator->get<T>();
}

template <typename T>
T* get_generator_or_default(const std::optional<Generator>& generator, const Generator& fallback) {
  return check_generator<T>(generator && generator->defined() ? *generator : fallback);
}

KW_END

namespace kernel_wheels {
const at::Generator& default_generator(c10::Device device);
at::Generator new_generator(c10::Device device, std::optional<uint64_t> seed);
}  // namespace kernel_wheels

KW_BEGIN(at::detail)

inline const Generator& getDefaultCPUGenerator() { return kernel_wheels::default_generator(kCPU); }
inline Generator createCPUGenerator(std::optional<uint64_t> seed = std::nullopt) {
  return kernel_wheels::new_generator(kCPU, seed);
}

KW_END
