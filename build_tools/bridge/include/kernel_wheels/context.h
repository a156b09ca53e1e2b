// torch's global settings and its gradient mode.
#pragma once

#include <kernel_wheels/error.h>

namespace kernel_wheels {
// The shim cannot read these settings, so the loader reads them in Python.
bool torch_setting(const char* name);
}  // namespace kernel_wheels

KW_BEGIN(at)

class Context {
 public:
  bool deterministicAlgorithms() const { return kernel_wheels::torch_setting("deterministic"); }
  bool deterministicAlgorithmsWarnOnly() const { return kernel_wheels::torch_setting("warn_only"); }
  bool allowTF32CuBLAS() const { return kernel_wheels::torch_setting("tf32"); }
  void alertNotDeterministic(std::string_view caller) const {
    if (!deterministicAlgorithms()) return;
    const std::string problem = str(caller,
                                    " does not have a deterministic implementation, but "
                                    "you set 'torch.use_deterministic_algorithms(True)'.");
    TORCH_CHECK(deterministicAlgorithmsWarnOnly(), problem);
    TORCH_WARN(problem);
  }
};

inline Context& globalContext() {
  static Context context;
  return context;
}

struct GradMode {
  static bool is_enabled() { return aoti_torch_grad_mode_is_enabled(); }
  static void set_enabled(bool enabled) { aoti_torch_grad_mode_set_enabled(enabled); }
};

class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) { GradMode::set_enabled(enabled); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { GradMode::set_enabled(before_); }

 private:
  bool before_ = GradMode::is_enabled();
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

KW_END
