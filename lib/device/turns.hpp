#pragma once

#include <memory>
#include <mutex>
#include <vector>

// Threads take turns in a solver or a preconditioner, since it has one workspace.
namespace lacuna::detail {

using WorkspaceMutex = std::shared_ptr<std::recursive_mutex>;
using Turn = std::unique_lock<std::recursive_mutex>;

/// If this thread is recording, each replay will take a turn too.
Turn take_turn(const WorkspaceMutex& mutex);

/// It holds none while it waits for one, so the order doesn't matter.
std::vector<Turn> take_turns(const std::vector<WorkspaceMutex>& mutexes);

}  // namespace lacuna::detail
