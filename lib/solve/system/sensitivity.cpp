#include "solve/system/sensitivity.hpp"

namespace lacuna::detail {
namespace {

/// The errors from rounding a multiple of the matrix, over that multiple. Equal entries get equal errors, as
/// they did when the matrix itself was rounded.
SparsePtr rounding_errors(const SparsePtr& matrix, double multiple) {
  const AnyVector values(matrix->values);
  const Index count = matrix->values->rows;
  const AnyVector rounded = unset_vector(narrowed(values.dtype()), count) = multiple * values;
  const AnyVector wide = unset_vector(values.dtype(), count) = rounded;
  return make_sparse(matrix->pattern, vector_of(wide / multiple - values, count).state());
}

}  // namespace

bool is_decided_by_rounding(const LinearSystem& system, const AnyVector& x, const TrySolve& solve) {
  // Summing a diagonal in single precision errs more than one rounding does. At 0.1, about one in a thousand
  // singular graph Laplacians passed.
  constexpr double most_change = 0.03;
  // For a singular matrix, each trial gives a change of about 1, and a far smaller one only by chance.
  constexpr int most_trials = 8;
  constexpr double negligible_chance = 1e-5;
  const auto largest = [&](const AnyVector& vector) {
    return system.inner()->reduced(ReduceOp::abs_max, vector);
  };
  double chance = 1;
  for (int trial = 1; trial <= most_trials && chance > negligible_chance; ++trial) {
    const SparsePtr errors = rounding_errors(system.own_rows(), std::exp2(-trial / (most_trials + 0.618)));
    // Two steps of the power method on inverse(A) * errors. The first finds the most sensitive part of x.
    AnyVector direction = vector_of(x, system.rows());
    double change = largest(direction);
    for (int step = 0; step < 2 && change > 0; ++step) {
      const auto next = solve(vector_of(errors * system.with_ghosts(direction) / change, system.rows()));
      if (!next) return true;
      change = largest(direction = *next);
    }
    if (!(change <= most_change)) return true;
    chance *= change / most_change;
  }
  return false;
}

}  // namespace lacuna::detail
