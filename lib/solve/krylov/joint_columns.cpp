#include "solve/krylov/joint_columns.hpp"

#include "solve/krylov/forward_error.hpp"
#include "solve/system/operators.hpp"

namespace lacuna::detail {

std::unique_ptr<JointColumns> JointColumns::make(const KrylovProblem& problem, const KrylovRunner& single,
                                                 const MethodChoice& method, const StallLimit& stall_limit,
                                                 Index columns) {
  constexpr Index long_row = 20;
  const SparsePtr& matrix = problem.matrix->matrix;
  // GMRES would need too much memory.
  if (!matrix || !single.replays() || method.options.callback || single.krylov->restart() ||
      single.has_one_kernel() ||
      (!single.has_costly_steps() && matrix->values->rows < long_row * matrix->rows))
    return nullptr;
  const OperatorPtr preconditioner =
      problem.preconditioner ? operator_for_columns(problem.preconditioner, columns) : nullptr;
  if (problem.preconditioner && !preconditioner) return nullptr;
  return std::make_unique<JointColumns>(
      KrylovProblem{problem.dtype, operator_for_columns(problem.matrix, columns), preconditioner}, method,
      stall_limit);
}

std::optional<JointColumns::Solved> JointColumns::solve(const DensePtr& b, std::span<const double> norms,
                                                        const DensePtr& x, Index limit) {
  const auto count = static_cast<double>(b->cols);
  const AnyVector sizes = unset_doubles(b->cols);
  current_device().transfer(doubles_of(sizes), norms.data(), b->cols * Index{sizeof(double)});
  const auto columns_times = [&](const DensePtr& block, const AnyExpression& factors) {
    return as_block(block) * formed(diagonal_matrix(factors), problem_.dtype);
  };
  Krylov& krylov = *runner_.krylov;
  assign_to(reshaped(*krylov.r.state(), b->cols), columns_times(b, 1 / std::sqrt(count) / sizes));
  SolveReport report{method_.descriptor->name, Outcome::converged, 0, 0, {1}};
  runner_.restart_rate(report);
  const double tolerance = greater(method_.options.rtol.value_or(default_tolerance(problem_.dtype)),
                                   method_.options.atol / std::ranges::max(norms));
  if (runner_.run(tolerance / std::sqrt(count), limit, 1, report) != Status::converged) return std::nullopt;
  const DensePtr found = reshaped(*krylov.x.state(), b->cols);
  assign_to(x, columns_times(found, std::sqrt(count) * sizes));
  const auto z = krylov.preconditioned_residual();
  if (!z || !runner_.has_costly_steps()) return Solved{report, false};
  // The error is taken relative to the smallest column's mean magnitude.
  const double mean =
      reduced(ReduceOp::min, row_sums(adjoint(abs(as_block(found))))) / static_cast<double>(b->rows);
  return Solved{report, z->factor * reduced(ReduceOp::abs_max, abs(z->vector) / (abs(krylov.x) + mean)) <=
                            ForwardError::goal_for(tolerance)};
}

}  // namespace lacuna::detail
