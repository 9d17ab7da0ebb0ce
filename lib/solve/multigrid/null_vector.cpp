#include "solve/multigrid/null_vector.hpp"

namespace lacuna::detail {

/// Each row's product over its diagonal term: near 0 if the row cancels.
AnyExpression NullVectorSearch::shares_of(const AnyVector& vector) const {
  return hadamard(inverses_, matrix_ * vector) / vector;
}

double NullVectorSearch::mean(const AnyExpression& shares) const {
  return inner_.reduced(ReduceOp::sum, clamp(shares, 0.0, 1.0)) /
         static_cast<double>(inner_.total_size(inverses_.rows()));
}

std::optional<NullVectorSearch::Found> NullVectorSearch::better_than(const AnyVector& usual,
                                                                     const AnyExpression& other) const {
  // Boundary rows alone give about 0.01.
  constexpr double small_defect = 0.05;
  // With random units over four decades, these take reservoir at scale 0.4 from 302 iterations to 47.
  constexpr int sweeps = 24;
  const double defect = mean(abs(shares_of(usual)));
  if (defect < small_defect) return std::nullopt;
  const AnyVector candidate = vector_of(where(inverses_, other, 1.0), usual.rows());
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
  AnyVector vector = unset_doubles(start.rows()) = start;
  for (int sweep = 0; sweep < sweeps; ++sweep)
    vector = maximum(vector - weight * real(hadamard(inverses_, matrix_ * vector)), (1 - weight) * vector);
  return vector;
}

}  // namespace lacuna::detail
