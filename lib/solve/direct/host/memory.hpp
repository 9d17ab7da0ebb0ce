#pragma once

#include <filesystem>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// The machine's memory, or the limit of this process's control group if that is less, as under Slurm or
/// Docker. Going beyond that limit kills the process.
Index host_memory_bytes();

/// The least limit of the groups that `membership` lists and of their parents, in the file system at `mount`.
/// Without one, it is the largest Index.
Index control_group_limit(const std::filesystem::path& membership, const std::filesystem::path& mount);

}  // namespace lacuna::detail
