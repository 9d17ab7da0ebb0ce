#include "run/plan_cache.hpp"

#include "formats/packed_copies.hpp"
#include "run/plan_key.hpp"

namespace lacuna::detail {
namespace {

/// A format changes with reuse, memory and optimize(), none of which is in the key. This may run an analysis,
/// so it is called without the cache's lock.
bool formats_still_hold(const Plan& plan, const Frame& frame) {
  Device& device = frame.device();
  return std::all_of(plan.guards.begin(), plan.guards.end(), [&](const FormatGuard& guard) {
    const SparseState& matrix = **frame.sparse_operands()[guard.matrix];
    return format_key_of(facts_of(device, matrix, guard.transposed, guard.columns), device.info()) ==
           guard.key;
  });
}

}  // namespace

PlanPtr PlanCache::plan(const Frame& frame, const Goal& goal) {
  const PlanKey key(frame, goal);
  for (std::size_t number = 0; PlanPtr kept = find(key, number); ++number) {
    if (formats_still_hold(*kept, frame)) return kept;
  }
  PlanPtr made = std::make_shared<const Plan>(plan_for(frame, goal));
  ++plans_made_;
  if (!made->is_provisional) keep(key, made);
  return made;
}

std::size_t PlanCache::key_count() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

PlanPtr PlanCache::find(const PlanKey& key, std::size_t number) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_hash_.find(key.hash());
  if (found == by_hash_.end()) return nullptr;
  const Entry& entry = *found->second;
  if (number >= entry.plans.size() || !std::ranges::equal(entry.words, key.words())) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return entry.plans[number];
}

void PlanCache::keep(const PlanKey& key, const PlanPtr& plan) {
  std::list<Entry> added{{key.hash(), {key.words().begin(), key.words().end()}, {plan}}};
  const std::scoped_lock lock(mutex_);
  const auto [iterator, is_new] = by_hash_.try_emplace(key.hash(), added.begin());
  if (is_new) {
    entries_.splice(entries_.begin(), added);
  } else if (Entry& entry = *iterator->second; entry.words == added.front().words) {
    entry.plans.insert(entry.plans.begin(), plan);
    if (entry.plans.size() > most_plans_per_key) entry.plans.pop_back();
  } else {
    entry = std::move(added.front());  // Another key had this hash.
  }
  if (entries_.size() <= most_keys) return;
  by_hash_.erase(entries_.back().hash);
  entries_.pop_back();
}

}  // namespace lacuna::detail
