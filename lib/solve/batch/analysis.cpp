#include "solve/batch/analysis.hpp"

#include "storage/patterns.hpp"
#include "storage/sparse_algebra.hpp"

namespace lacuna::detail::batch {

EliminationPtr Analysis::elimination(Device& device, const SparseState& members) const {
  const std::scoped_lock lock(choice_->mutex);
  const bool is_recorded = device.recording() != nullptr;
  const bool revises = choice_->suggested && choice_->revisions_left > 0 && !is_recorded;
  if (choice_->current && !revises) return *choice_->current;
  const Index last = members.members - 1;
  std::optional<Pivots> pivots;
  EliminationPtr made;
  device.analyse("analyse the pattern of SparseBlocks on its first use", [&] {
    // In an explanation, the values may not have been computed.
    for (const Index k : {lesser(choice_->suggested.value_or(0), last), last / 2, last}) {
      if (!pivots && !is_recorded) pivots = pivots_for(device, structure, members, k);
    }
    const Vertices& diagonal = structure.diagonal_order.steps;
    made = pivots || !choice_->current ? planned(members.pattern, pivots.value_or(Pivots{diagonal, diagonal}))
                                       : *choice_->current;
  });
  ++device.counters.analyses;
  choice_->revisions_left -= revises ? 1 : 0;
  // A solver is often made before its values are filled in.
  choice_->suggested = pivots ? std::nullopt : std::optional<Index>(0);
  choice_->current = made;
  return made;
}

bool Analysis::has_elimination() const {
  const std::scoped_lock lock(choice_->mutex);
  return choice_->current.has_value();
}

void Analysis::suggest(Index member) const {
  const std::scoped_lock lock(choice_->mutex);
  choice_->suggested = member;
}

/// Minimum degree eliminates a chain or a band from its ends, one row after another. Nested dissection fills
/// in more, but takes far fewer levels. A square grid has about 6 * sqrt(rows) of those in either order.
EliminationPtr Analysis::planned(const PatternPtr& pattern, const Pivots& pivots) const {
  Device& device = pattern->device();
  EliminationPtr first = plan_elimination(device, structure.rows.graph, pivots);
  const bool is_tall = first && first->factor.levels() > 128 + 16 * std::sqrt(structure.size());
  if (!is_tall || !device.info().is_gpu || pivots.rows != structure.diagonal_order.steps ||
      pivots.cols != pivots.rows)
    return first;
  const std::array both{pattern, transposed_pattern(pattern)->pattern};
  const Vertices steps = ordering::dissection(unite(device, both).pattern, {}, structure.size()).steps;
  const EliminationPtr second = plan_elimination(device, structure.rows.graph, {steps, steps});
  return second && 2 * second->factor.levels() < first->factor.levels() &&
                 second->entries < 4 * first->entries
             ? second
             : first;
}

}  // namespace lacuna::detail::batch
