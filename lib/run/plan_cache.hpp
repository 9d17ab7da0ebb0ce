#pragma once

#include <list>
#include <unordered_map>

#include "run/goal.hpp"

namespace lacuna::detail {

class PlanKey;
using PlanPtr = std::shared_ptr<const Plan>;

/// One context's plans, of which the least recently used are dropped. Threads may use it at once.
class PlanCache {
 public:
  /// A plan takes about a kilobyte for each step.
  static constexpr std::size_t most_keys = 512;

  /// A key has a plan for each set of format keys that was seen, up to this many.
  static constexpr std::size_t most_plans_per_key = 4;

  /// The plan that is kept for this statement, or else a new one.
  PlanPtr plan(const Frame& frame, const Goal& goal);

  std::size_t key_count() const;
  Index plans_made() const { return plans_made_; }

 private:
  struct Entry {
    std::uint64_t hash;
    std::vector<Index> words;
    std::vector<PlanPtr> plans;  // The newest first.
  };

  /// Null if the key has no plan with this number.
  PlanPtr find(const PlanKey& key, std::size_t number);
  void keep(const PlanKey& key, const PlanPtr& plan);

  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used first.
  std::unordered_map<std::uint64_t, std::list<Entry>::iterator> by_hash_;
  std::atomic<Index> plans_made_{0};
};

}  // namespace lacuna::detail
