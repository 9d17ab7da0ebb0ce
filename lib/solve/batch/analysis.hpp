#pragma once

#include <mutex>

#include "solve/batch/elimination.hpp"

namespace lacuna::detail::batch {

/// What is kept with a pattern: its structure, and the elimination that all members try first.
class Analysis {
 public:
  explicit Analysis(const Pattern& pattern) : structure(pattern) {}

  /// The first call waits, and takes its pivots from these values. Null if the factors would cost too much.
  EliminationPtr elimination(Device& device, const SparseState& members) const;
  bool has_elimination() const;

  /// Has the next elimination() choose its pivots again, from this member. It does so only a few times.
  void suggest(Index member) const;

  Structure structure;

 private:
  struct Choice {
    std::mutex mutex;
    std::optional<EliminationPtr> current;
    std::optional<Index> suggested;
    int revisions_left = 3;
  };

  EliminationPtr planned(const PatternPtr& pattern, const Pivots& pivots) const;

  std::unique_ptr<Choice> choice_ = std::make_unique<Choice>();
};
using AnalysisPtr = std::shared_ptr<const Analysis>;

}  // namespace lacuna::detail::batch
