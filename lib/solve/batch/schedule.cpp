#include "solve/batch/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace lacuna::detail::batch {

int ScheduleBuilder::add(int target, std::vector<TimedRun>& runs, int divisor, int divisor_ready) {
  constexpr int cost_of_a_run = 4;  // In products: it is a load that the next ones wait for.
  int known = 0;
  const auto emit = [&](std::span<const TimedRun> own, int own_divisor, int level) {
    const auto more = static_cast<int>(runs_.size());
    for (std::size_t k = 1; k < own.size(); ++k) runs_.push_back(own[k].run);
    updates_.push_back({target, own_divisor, own.empty() ? DotRun{} : own[0].run, more,
                        static_cast<int>(runs_.size()), level});
    known = level + 1;
    levels_ = greater(levels_, known);
  };
  std::ranges::sort(runs, {}, [](const TimedRun& own) { return std::pair(own.ready, own.run.left); });
  std::span<const TimedRun> rest = runs;
  for (std::size_t taken = 0, cost = 0; taken < rest.size();) {
    const TimedRun& own = rest[taken++];
    cost += cost_of_a_run + own.run.length;
    const int next_ready = taken < rest.size() ? rest[taken].ready : divisor_ready;
    if (std::cmp_less(cost, usual_cost_) || next_ready <= own.ready) continue;
    emit(rest.first(taken), -1, own.ready);
    rest = rest.subspan(taken);
    taken = cost = 0;
  }
  if (!rest.empty() || divisor >= 0)
    emit(rest, divisor, greater(rest.empty() ? 0 : rest.back().ready, divisor_ready));
  return known;
}

Schedule ScheduleBuilder::finish(Device& device) const {
  std::vector<int> places(levels_ + 2);
  for (const Update& update : updates_) ++places[update.level + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<Update> by_level(updates_.size());
  for (const Update& update : updates_) by_level[places[update.level]++] = update;
  return {uploaded(device, by_level), uploaded(device, runs_), uploaded(device, places)};
}

}  // namespace lacuna::detail::batch
