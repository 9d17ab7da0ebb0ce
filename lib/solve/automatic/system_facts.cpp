#include "solve/automatic/system_facts.hpp"

#include "base/message.hpp"

#include "solve/direct/triangular.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

/// From the rows' sums over their norms. What all rows have shifts the least eigenvalue by as much. What only
/// some have comes from a boundary, whose share tells how wide the domain is. On a cube of 160^3 points this
/// gives 510, which is the true count.
double estimated_iterations(double least_share, double mean_share) {
  const double boundary = mean_share - least_share;
  return 5 / std::sqrt(least_share + lesser(boundary, 10 * boundary * boundary));
}

/// With rows turned so that the diagonal is positive, a definite matrix has a positive sum. A Hermitian one
/// has no link between rows whose diagonal entries differ in sign.
bool shows_both_signs(const SparsePtr& matrix, bool is_hermitian, DType given) {
  const Index size = matrix->rows;
  const AnyVector diagonal = vector_of(diagonal_of(matrix), size);
  const AnyExpression turned = hadamard_of(abs_of(diagonal) / diagonal, row_sums_of(matrix));
  if (reduced(ReduceOp::sum, {Op::real, {turned}}) <
      -100 * epsilon_of(given) * reduced(ReduceOp::abs_sum, diagonal))
    return true;
  if (!is_hermitian) return false;
  AnyVector is_negative = unset_doubles(size);
  is_negative = AnyExpression(Op::where, {{Op::less_equal, {{Op::real, {diagonal}}, 0.0}}, 1.0, 0.0});
  const double negatives = reduced(ReduceOp::sum, is_negative);
  return negatives > 0 && negatives < static_cast<double>(size) &&
         reduced(ReduceOp::max, hadamard_of(1.0 - is_negative, abs_of(matrix) * is_negative)) > 0;
}

}  // namespace

void refuse_as_singular(const char* cause) {
  throw SingularError(text("solve: the matrix is singular: ", cause), 0);
}

SystemFacts facts_of_system(const SparsePtr& matrix, DType given) {
  const Index size = matrix->rows;
  const auto reals = [&] { return unset_vector(real_of(matrix->dtype()), size); };
  SystemFacts facts{matrix, {}, matrix, reals(), reals(), reals()};
  if (has_uneven_columns(matrix)) {
    const Scales& scales = facts.scales.emplace(balancing_scales(matrix));
    facts.balanced = formed(as_diagonal(scales.rows) * matrix * as_diagonal(scales.cols), matrix->dtype());
  }
  facts.weights = row_sums_of(abs_of(facts.balanced));
  if (reduced(ReduceOp::min, facts.weights) == 0) refuse_as_singular("a row has only zeros");
  facts.weights = 1.0 / facts.weights;
  facts.is_hermitian = is_hermitian(facts.balanced);
  facts.has_diagonal = first_bad_pivot(*matrix) < 0;
  if (!facts.is_hermitian && !facts.has_diagonal &&
      reduced(ReduceOp::min, row_sums_of(adjoint_of(abs_of(matrix)))) == 0)
    refuse_as_singular("a column has only zeros");
  const AnyVector& shares = facts.sum_shares =
      abs_of(hadamard_of(facts.weights, row_sums_of(facts.balanced)));
  if (reduced(ReduceOp::max, shares) <= 4 * epsilon_of(given))
    refuse_as_singular("every row adds up to 0; fix one unknown");
  facts.jacobi_iterations = estimated_iterations(reduced(ReduceOp::min, shares),
                                                 reduced(ReduceOp::sum, shares) / static_cast<double>(size));
  // The diagonal is over half of each row by a margin that bounds the inverse by 1000.
  constexpr double dominant_share = 0.5005;
  facts.diagonal_shares = hadamard_of(facts.weights, abs_of(diagonal_of(facts.balanced)));
  facts.is_dominant = facts.has_diagonal && reduced(ReduceOp::min, facts.diagonal_shares) >= dominant_share;
  facts.is_indefinite = !facts.has_diagonal || shows_both_signs(facts.balanced, facts.is_hermitian, given);
  return facts;
}

SolveTimes solve_times(const SparseState& matrix) {
  // An iteration reads the matrix and about nine vectors, on a GPU in three launches.
  constexpr double cpu_bytes_per_second = 1e10;
  constexpr double launch_seconds = 8e-6;
  // On an H100, multigrid takes as long as this many iterations, and its small levels this long besides.
  constexpr double multigrid_in_iterations = 130;
  constexpr double small_levels_seconds = 4e-3;
  constexpr double methods_without_multigrid = 4;
  const DeviceInfo& device = current_device().info();
  const Index element = size_of(widened(matrix.dtype()));
  const auto bytes = static_cast<double>(matrix.values->rows * (element + 4) + 9 * element * matrix.rows);
  const double iteration =
      device.is_gpu ? launch_seconds + bytes / (0.8 * device.bytes_per_second) : bytes / cpu_bytes_per_second;
  return {iteration, multigrid_in_iterations * iteration + (device.is_gpu ? small_levels_seconds : 0),
          methods_without_multigrid * static_cast<double>(iteration_limit_for(matrix.rows)) * iteration};
}

}  // namespace lacuna::detail
