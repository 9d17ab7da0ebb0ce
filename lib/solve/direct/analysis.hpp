#pragma once

#include <map>

#include "solve/direct/elimination_plan.hpp"

namespace lacuna::detail {

/// A pattern's symbolic analysis: its order of elimination, and the factorisers' idle workspaces. All
/// matrices with that pattern share it.
class PatternAnalysis final : public Cache {
 public:
  /// A device, and what else a factoriser's workspace depends on.
  using Key = std::pair<const Device*, int>;

  explicit PatternAnalysis(EliminationPlan made) : plan(std::move(made)) {}

  /// A workspace that earlier factors have left, or null.
  std::shared_ptr<void> take(const Key& key);
  void leave(const Key& key, std::shared_ptr<void> workspace);
  void evict() const override;

  const EliminationPlan plan;

 private:
  mutable std::mutex mutex_;
  mutable std::map<Key, std::shared_ptr<void>> idle_;
};

std::shared_ptr<PatternAnalysis> analysis_of(const SparsePtr& matrix);

}  // namespace lacuna::detail
