#pragma once

#include "device/device.hpp"

namespace lacuna::detail {

/// Joins the passes of a capture into fewer that do the same. Gives nothing if there are none to join.
std::vector<Task> fuse_passes(const std::vector<Task>& tasks);

}  // namespace lacuna::detail
