#include "solve/direct/host/memory.hpp"

#include <unistd.h>

#include <fstream>
#include <limits>
#include <string>

namespace lacuna::detail {

Index control_group_limit(const std::filesystem::path& membership, const std::filesystem::path& mount) {
  Index least = std::numeric_limits<Index>::max();
  std::ifstream lines(membership);
  // Each line is number:controllers:path. Version 2 names no controllers.
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    // A container may see its own group at the root.
    for (auto folder = std::filesystem::path(group).relative_path();; folder = folder.parent_path()) {
      std::ifstream file(mount / controllers / folder /
                         (controllers.empty() ? "memory.max" : "memory.limit_in_bytes"));
      if (Index limit = 0; file >> limit) least = lesser(least, limit);
      if (folder.empty()) break;
    }
  }
  return least;
}

Index host_memory_bytes() {
  static const Index bytes = lesser<Index>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                                           control_group_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
  return bytes;
}

}  // namespace lacuna::detail
