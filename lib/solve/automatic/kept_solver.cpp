// The set-up that solve(A, b) keeps with its matrix.
#include "solve/automatic/solver.hpp"

namespace lacuna::detail {
namespace {

/// What solve(A, b) set up, until the matrix changes or memory is short.
class KeptSolver final : public Cache {
 public:
  KeptSolver(OperatorPtr solver, Index version) : version_(version) { held_.offer(std::move(solver)); }

  /// A solver that has failed has no methods left to try, so it isn't used again.
  OperatorPtr for_version(Index version) const {
    auto solver = held_.get<Operator>();
    return solver && version == version_ && !has_failed(*solver) ? solver : nullptr;
  }
  void evict() const override { held_.drop_all(); }

 private:
  CachesByType held_;
  Index version_;
};

OperatorPtr solver_sharing(const SparseState& matrix) {
  // It doesn't hold the matrix's history, which may hold it.
  const SparsePtr shared = make_sparse(matrix.pattern, std::make_shared<DenseState>(*matrix.values));
  return make_solver(matrix.dtype(), {{matrix.rows, matrix.cols}, [=] { return SparsePtr(shared); }}, {}, {});
}

/// It shares the matrix, where a Solver has a copy.
OperatorPtr solver_kept_with(const SparsePtr& matrix) {
  Device& device = current_device();
  MatrixHistory* history = matrix->history.get();
  // Nothing tells when a wrapped matrix's values change.
  if (history == nullptr || matrix->is_view || &matrix->pattern->device() != &device)
    return solver_sharing(*matrix);
  std::unique_lock lock(history->mutex);
  const Index version = history->version;
  const bool can_keep = !history->changes_unseen;
  auto kept = std::static_pointer_cast<KeptSolver>(std::exchange(history->last_solver, nullptr));
  lock.unlock();
  OperatorPtr solver = kept && can_keep ? kept->for_version(version) : nullptr;
  if (!solver) {
    kept.reset();
    solver = solver_sharing(*matrix);
    if (!can_keep) return solver;
    kept = std::make_shared<KeptSolver>(solver, version);
    device.add_cache(kept);
  }
  lock.lock();
  history->last_solver = std::move(kept);
  return solver;
}

}  // namespace

SystemSolver automatic_solver() {
  return {
      solver_kept_with,
      "The method is chosen when this runs: substitution for a triangular matrix; else factors, if that is "
      "estimated to be fastest or the matrix is indefinite; else iterations on the device, with multigrid "
      "where it pays and factors as the last resort. Factors come from cuSOLVER for a dense matrix, from "
      "cuDSS if it is installed, or else from the host. solver(A) shows the choice."};
}

}  // namespace lacuna::detail
