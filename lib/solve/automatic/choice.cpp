// What solve(A, b) does: substitution, or factors where that is estimated to be fastest, or else iterations.
#include "solve/automatic/choice.hpp"

#include "solve/automatic/candidates.hpp"
#include "solve/automatic/on_host.hpp"
#include "solve/automatic/reordered.hpp"
#include "solve/direct/costs.hpp"
#include "solve/direct/direct.hpp"
#include "solve/direct/elimination_plan.hpp"
#include "solve/direct/substitution.hpp"
#include "solve/direct/triangle_order.hpp"
#include "solve/structure/constraints.hpp"

namespace lacuna::detail {

namespace {

/// Null if iterating seems faster.
StrategyPtr quick_direct_strategy(const LinearSystem& system, bool is_repeatable) {
  // Factors are more accurate and detect singular matrices, so they are preferred up to this many seconds.
  const double short_time = current_device().info().is_gpu ? 0.01 : 0.03;

  // Starting cuDSS on a small pattern takes 20 to 45 ms.
  constexpr double host_time = 0.05;

  const SparsePtr matrix = system.diagonal_block();
  if (triangle_order_of(matrix->pattern)->side != TriangleOrder::Side::neither)
    return triangular_strategy(matrix);
  const SolveTimes times = solve_times(system);
  // On two cores, an unsymmetric tridiagonal matrix of a million rows takes over ten times as long to iterate
  // on as to factor.
  const double with_multigrid =
      times.multigrid * (!current_device().info().is_gpu && is_thin(matrix->pattern->csr) ? 6 : 1);
  const auto is_faster = [&](const SparsePtr& own) {
    return factors_within(own, short_time, true) ||
           factors_within(own,
                          first_bad_pivot(*own) < 0 || find_constraints(*local_system(own), false)
                              ? with_multigrid
                              : lesser(times.until_failure, +quick_factors),
                          true);
  };
  const FactorRequest request{
      .is_repeatable = is_repeatable,
      .reason = "Factors are estimated to be the fastest way, or to take almost no time. "};
  if (current_device().is_cuda()) {
    if (is_nearly_full(*matrix)) return direct_strategy(matrix, request);
    const auto if_quick = [&](const SparsePtr& own) {
      return factors_within(own, host_time, true) && is_faster(own) ? direct_strategy(own, request) : nullptr;
    };
    if (StrategyPtr quick = matrix->values->rows <= most_small_entries ? on_host(matrix, if_quick) : nullptr)
      return quick;
  }
  // On two cores, choosing an iteration for a dense matrix of 1,500 rows takes 0.7 s, and its factors 0.14.
  constexpr double choice_seconds_per_entry = 3e-7;
  if (is_nearly_full(*matrix) &&
      factors_within(matrix, choice_seconds_per_entry * static_cast<double>(matrix->values->rows), true))
    return direct_strategy(matrix, request);
  return is_faster(matrix) ? direct_strategy(matrix, request) : nullptr;
}

/// A small matrix, or a triangular one, whose substitution is sequential. A diagonal one takes a single
/// iteration.
bool is_better_gathered(const LinearSystem& system) {
  const Index entries = system.total_entries();
  return system.total_rows() <= most_gathered_rows ||
         (entries > system.total_rows() && entries <= most_gathered_entries && system.is_triangular());
}

}  // namespace

StrategyPtr automatic_strategy(const SystemPtr& system, bool is_repeatable) {
  require_finite(system->own_rows());
  if (system->is_local()) {
    if (StrategyPtr direct = quick_direct_strategy(*system, is_repeatable)) return direct;
  } else if (is_better_gathered(*system)) {
    return system->gathered(
        [&](const SparsePtr& whole) { return automatic_strategy(local_system(whole), is_repeatable); });
  }
  return in_best_order(system, [&](const SystemPtr& ordered) {
    const DType dtype = ordered->dtype();
    return dtype == widened(dtype) ? fallback_strategy(ordered, dtype, is_repeatable)
                                   : widened_strategy(*ordered, is_repeatable);
  });
}

DescriptorPtr automatic_method() {
  static const DescriptorPtr descriptor = std::make_shared<const MethodDescriptor>(MethodDescriptor{
      .name = "",
      .set_up =
          [](const SolverRequest& request) {
            return request.system ? automatic_strategy(request.system, request.method.is_repeatable)
                                  : automatic_strategy(request.dtype, request.matrix.product);
          },
      .entries = EntryUse::if_available,
      .spans_processes = true,
      .batched = BatchedForm::automatic});
  return descriptor;
}

StrategyPtr set_up_strategy(const SolverRequest& request) {
  const MethodDescriptor& method = *request.method.descriptor;
  const auto set_up_for = [&](const SystemMatrix& matrix, const SystemPtr& system) {
    return method.set_up({request.dtype, matrix, system, request.method, request.preconditioner});
  };
  if (!request.system) return method.set_up(request);
  if (!request.system->is_local() && !method.spans_processes) {
    return request.system->gathered([&](const SparsePtr& whole) {
      return set_up_for({{whole->rows, whole->cols}, [&] { return SparsePtr(whole); }}, local_system(whole));
    });
  }
  if (!method.takes_preconditioner || (request.preconditioner.build && !request.preconditioner.ignores_order))
    return method.set_up(request);
  return in_best_order(request.system,
                       [&](const SystemPtr& ordered) { return set_up_for(request.matrix, ordered); });
}

}  // namespace lacuna::detail
