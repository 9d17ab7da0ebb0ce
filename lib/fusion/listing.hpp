#pragma once

#include "device/recording.hpp"

namespace lacuna::detail {

/// For explain(): a line for each fused task, with what it computes and the lines of the statements that it
/// does.
std::string list_tasks(const Recording& recording);

}  // namespace lacuna::detail
