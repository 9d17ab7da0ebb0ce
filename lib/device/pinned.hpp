#pragma once

#include "device/device.hpp"

namespace lacuna::detail {

/// Memory of the host that the device copies to and from without waiting. Only a GPU has any.
std::shared_ptr<char> pinned_memory(Device& device, Index bytes);

}  // namespace lacuna::detail
