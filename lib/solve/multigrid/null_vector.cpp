#include "solve/multigrid/null_vector.hpp"

namespace lacuna::detail {

/// Each row's product over its diagonal term: near 0 if the row cancels.
AnyExpression NullVectorSearch::shares_of(const AnyVector& vector) const {
  return hadamard(inverses_, matrix_ * vector) / vector;
}

double NullVectorSearch::mean(const AnyExpression& shares) const {
  return system_.inner()->reduced(ReduceOp::sum, clamp(shares, 0.0, 1.0)) /
         static_cast<double>(system_.inner()->total_size(inverses_.rows()));
}

std::optional<NullVectorSearch::Found> NullVectorSearch::better_than(const AnyVector& usual,
                                                                     const AnyExpression& other) const {
  // Boundary rows alone give about 0.01.
  constexpr double small_defect = 0.05;
  // With random units over four decades, these take reservoir at scale 0.4 from 302 iterations to 47.
  constexpr int sweeps = 24;
  const double defect = mean(abs(shares_of(usual)));
  if (defect < small_defect) return std::nullopt;
  const AnyVector candidate = vector_of(where(abs(inverses_), other, 1.0), usual.rows());
  const double other_defect = mean(abs(shares_of(candidate)));
  const bool is_better = other_defect < defect / 2;
  const AnyVector& best = other_defect < defect ? candidate : usual;
  // A dominant diagonal gives shares of one sign, and uneven units give both.
  if (const double uneven = mean(-real(shares_of(best))); uneven > small_defect / 2) {
    const AnyVector smooth = relaxed(best, sweeps);
    if (mean(-real(shares_of(smooth))) < uneven / 4 &&
        mean(abs(shares_of(smooth))) < lesser(defect, other_defect) / 2)
      return Found{smooth, true};
  }
  return is_better ? std::optional(Found{candidate, false}) : std::nullopt;
}

AnyVector NullVectorSearch::relaxed(const AnyVector& start, int sweeps) const {
  constexpr double weight = 0.6;
  // Momentum smooths three times as far, and is stable up to eigenvalues of 5.6, but only if they are real.
  // The last sweeps go without, which ends its oscillation.
  AnyVector vector = unset_doubles(start.rows()) = start;
  AnyVector step(DType::f64, start.rows());
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const double momentum = is_hermitian_ && 4 * sweep < 3 * sweeps ? 0.7 : 0;
    step = maximum(momentum * step - weight * real(hadamard(inverses_, matrix_ * vector)), -weight * vector);
    vector += step;
  }
  if (!is_hermitian_) return vector;
  // A boundary that is held by a penalty would go to 0, and cut the links that lead to it: dg then diverges.
  constexpr double least_share = 0.1;
  const AnyExpression of_neighbours =
      hadamard(abs(inverses_), abs(system_.own_rows()) * system_.with_ghosts(vector)) - vector;
  return vector = maximum(vector, least_share * of_neighbours);
}

DensePtr natural_units(const LinearSystem& system) {
  const SystemPtr a = in_double_precision(system);
  const AnyVector pivots = vector_of(diagonal(a->diagonal_block()), a->rows());
  const AnyVector inverses = vector_of(where(abs(pivots), 1.0 / pivots, 0), a->rows());
  const auto found = NullVectorSearch(*a, a->product(), inverses, a->is_hermitian())
                         .better_than(unset_doubles(a->rows()) = 1, sqrt(abs(inverses)));
  return found ? found->vector.state() : nullptr;
}

}  // namespace lacuna::detail
