#pragma once

#include "device/recording.hpp"

namespace lacuna::detail {

/// Joins the passes of a recording on the current context into fewer that do the same.
std::vector<RecordedTask> fuse_tasks(Recording& recording);

}  // namespace lacuna::detail
