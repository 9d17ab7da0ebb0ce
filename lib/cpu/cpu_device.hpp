#pragma once

#include "core/device.hpp"

namespace lacuna::detail {

std::shared_ptr<Device> make_cpu_device(DeviceInfo info);

}  // namespace lacuna::detail
