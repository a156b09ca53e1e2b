// Guards that take any device. They do nothing for the CPU.
#pragma once

#include <kernel_wheels/options.h>

#include <memory>

KW_BEGIN(c10)

class DeviceGuard {
 public:
  explicit DeviceGuard(Device device) : guard_(nullptr, aoti_torch_delete_device_guard) {
    if (device.is_cpu() || device.is_meta() || !device.has_index()) return;
    DeviceGuardHandle guard;
    kernel_wheels::check_shim(aoti_torch_create_device_guard(device.index(), &guard),
                              "DeviceGuard");
    guard_.reset(guard);
  }

 private:
  std::unique_ptr<DeviceGuardOpaque, AOTITorchError (*)(DeviceGuardHandle)> guard_;
};

class OptionalDeviceGuard {
 public:
  OptionalDeviceGuard() = default;
  explicit OptionalDeviceGuard(std::optional<Device> device) {
    if (device) guard_.emplace(*device);
  }

 private:
  std::optional<DeviceGuard> guard_;
};

KW_END
