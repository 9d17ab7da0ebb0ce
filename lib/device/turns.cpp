#include "device/turns.hpp"

#include <algorithm>

#include "device/recording.hpp"

namespace lacuna::detail {

Turn take_turn(const WorkspaceMutex& mutex) {
  if (Recording* capture = Recording::active()) capture->share(mutex);
  return Turn(*mutex);
}

std::vector<Turn> take_turns(const std::vector<WorkspaceMutex>& mutexes) {
  std::vector<Turn> turns;
  for (auto busy = mutexes.begin(); busy != mutexes.end();) {
    turns.clear();
    turns.emplace_back(**busy);
    busy = std::ranges::find_if(
        mutexes, [&](const WorkspaceMutex& other) { return !turns.emplace_back(*other, std::try_to_lock); });
  }
  return turns;
}

}  // namespace lacuna::detail
