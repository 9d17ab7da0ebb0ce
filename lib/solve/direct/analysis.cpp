#include "solve/direct/analysis.hpp"

#include "dynamic/vectors.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

/// A hash of a pattern. A collision could only cost time, since factors are checked against the matrix
/// itself.
using Fingerprint = std::tuple<Index, Index, double>;

Fingerprint fingerprint_of(const SparseState& matrix) {
  SparsePtr ones = sparse_shape(DType::f64, matrix.rows, matrix.cols);
  ones->pattern = matrix.pattern;
  ones->values = dense_filled(DType::f64, matrix.values->rows, 1, Layout::row_major, 1);
  const AnyVector sums = vector_of(ones * probe_vector(matrix.rows, 0), matrix.rows);
  return {matrix.rows, matrix.values->rows,
          reduced(ReduceOp::sum, hadamard(sums, probe_vector(matrix.rows, 1)))};
}

/// Lets a matrix that was assembled anew reuse the analysis of an earlier one with the same pattern.
class RecentAnalyses final : public Cache {
 public:
  std::shared_ptr<PatternAnalysis> find(const Fingerprint& fingerprint) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
    const auto found = known_.find(fingerprint);
    return found != known_.end() ? found->second.lock() : nullptr;
  }

  /// The latest analysis is kept after its matrix has gone, unless its factors are large.
  void note(const Fingerprint& fingerprint, const std::shared_ptr<PatternAnalysis>& analysis) {
    constexpr double bytes_per_entry = 16;
    const auto spare_bytes = static_cast<double>(current_device().info().memory_bytes) / 32;
    latest_.drop_all();
    if (bytes_per_entry * analysis->plan.fill.entries <= spare_bytes) latest_.offer(analysis);
    const std::scoped_lock lock(mutex_);
    known_[fingerprint] = analysis;
  }

  void evict() const override { latest_.drop_all(); }

 private:
  std::mutex mutex_;
  std::map<Fingerprint, std::weak_ptr<PatternAnalysis>> known_;
  CachesByType latest_;
};

}  // namespace

std::shared_ptr<void> PatternAnalysis::take(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto node = idle_.extract(key);
  return node ? std::move(node.mapped()) : nullptr;
}

void PatternAnalysis::leave(const Key& key, std::shared_ptr<void> workspace) {
  const std::scoped_lock lock(mutex_);
  idle_[key].swap(workspace);
}

void PatternAnalysis::evict() const {
  decltype(idle_) dropped;  // They are freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  dropped.swap(idle_);
}

std::shared_ptr<PatternAnalysis> analysis_of(const SparsePtr& matrix) {
  if (auto known = matrix->pattern->caches.get<PatternAnalysis>()) return known;
  Device& device = current_device();
  const auto recent = current_state().caches.offer(std::make_shared<RecentAnalyses>());
  const Fingerprint fingerprint = fingerprint_of(*matrix);
  std::shared_ptr<PatternAnalysis> analysis = recent->find(fingerprint);
  if (!analysis) {
    analysis = std::make_shared<PatternAnalysis>(plan_elimination(matrix));
    ++device.counters.analyses;
    // These values are structurally singular, but others may not be, so the analysis isn't kept.
    if (analysis->plan.fill.entries == 0) return analysis;
  }
  recent->note(fingerprint, analysis);
  device.add_cache(recent);
  device.add_cache(matrix->pattern);
  return matrix->pattern->caches.offer(std::move(analysis));
}

}  // namespace lacuna::detail
